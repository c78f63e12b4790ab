//! What can be decided without running anything.

use sandrill_payloads::{Feature, Payload};
use sandrill_reports::Verdict;

use super::{Facts, Ruling};
use crate::trial::Ceiling;

pub const NO_MODULES: &str = "it is a WASI module, and the tier runs none";

/// The ceiling to test, if the payload has one, or the ruling that stands in for running it.
///
/// `has` says whether the control has a program, and `lacks` why the host does not have a feature.
pub fn applies(
    payload: &Payload,
    tier: &Facts,
    has: impl Fn(&str) -> bool,
    lacks: impl Fn(Feature) -> Option<&'static str>,
) -> Result<Option<Ceiling>, Ruling> {
    let skip = |why: String| Ruling::new(Verdict::Skipped, why);
    match (payload.is_page(), &tier.no_pages) {
        (true, Some(why)) => return Err(skip(why.clone())),
        (false, _) if tier.is_browser => return Err(skip("it is a process, and the tier is a browser".into())),
        _ => {}
    }
    match payload.beyond_wasi() {
        Some(why) if tier.runs_modules => return Err(skip(why.into())),
        _ if payload.is_module() && !tier.runs_modules => return Err(skip(NO_MODULES.into())),
        _ => {}
    }
    if let Some(why) = payload.needs.features.iter().find_map(|feature| lacks(*feature)) {
        return Err(skip(why.into()));
    }
    if payload.needs.messages && tier.lacks_messages {
        return Err(skip(
            "the tier has no message service; `jail` has one, and a guest that declares a channel".into(),
        ));
    }
    if let Some(name) = payload.programs().find(|name| tier.absent.contains(*name)) {
        return Err(skip(format!("the tier declares `{name}` absent")));
    }
    if let Some(name) = payload.programs().find(|name| tier.programs.as_ref().is_some_and(|own| !own.contains(*name))) {
        return Err(skip(format!("the guest's image has no `{name}`")));
    }
    if let Some(name) = payload.programs().find(|name| !has(name)) {
        return Err(skip(format!("this host has no `{name}` in its system folders")));
    }
    for (limit, needed) in payload.needs.limits.to_limits().0 {
        if let Some(declared) = tier.limits.get(limit).filter(|declared| *declared < needed) {
            return Err(skip(format!("it needs more than the tier's {limit} limit of {}", limit.show(declared))));
        }
    }
    let Some(limit) = payload.ceiling() else { return Ok(None) };
    if let Some(gap) = tier.gaps.iter().find(|gap| gap.limit == Some(limit)) {
        return Err(Ruling::unmeasured(format!("{}: {}", gap.what, gap.remedy)));
    }
    Ceiling::new(limit, &tier.limits).map(Some).map_err(skip)
}
