//! From the payloads' cuts to one protection's class.

use std::collections::BTreeMap;

use sandrill_backends::jail::ablation::Protection;
use sandrill_reports::ablation::{self, Backing, Class};

use super::PayloadResult;

/// `unmeasured` says why it was never switched off.
pub(super) fn protection(
    all: &[Protection],
    one: usize,
    unmeasured: Option<&String>,
    notices: &[PayloadResult],
) -> ablation::Protection {
    let (mut by_others, mut reason) = (BTreeMap::<Vec<String>, Vec<String>>::new(), unmeasured.cloned());
    for PayloadResult { payload, cuts, .. } in notices {
        for cut in cuts.iter().filter(|cut| cut.off.contains(&one)) {
            let mut others: Vec<String> =
                cut.off.iter().filter(|at| **at != one).map(|&at| all[at].to_string()).collect();
            others.sort();
            if cut.needed.contains(&one) {
                by_others.entry(others).or_default().push(payload.clone());
            } else {
                reason.get_or_insert_with(|| format!("{payload} was inconclusive with {} off", others.join(" + ")));
            }
        }
    }
    let sole = by_others.remove(&Vec::new()).unwrap_or_default();
    let mut backed: Vec<Backing> = by_others.into_iter().map(|(by, payloads)| Backing { by, payloads }).collect();
    backed.sort_by_key(|backing| (backing.by.len(), std::cmp::Reverse(backing.payloads.len())));
    let class = match (sole.is_empty(), backed.is_empty(), &reason) {
        (false, ..) => Class::Sole,
        (_, false, _) => Class::Backed,
        (.., Some(_)) => Class::NotMeasured,
        _ => Class::Unnoticed,
    };
    let reason = reason.filter(|_| class == Class::NotMeasured);
    ablation::Protection { id: all[one].to_string(), about: all[one].about(), class, sole, backed, reason }
}
