//! What a drill needs to know of a tier's policy, to say which layer stopped a payload and which rules fired.

use std::collections::BTreeMap;

use sandrill_judge::Walls;
use sandrill_policy::{NetworkMode, Policy};
use sandrill_reports::RuleCount;

use super::{GUESTS, TierSpec, wasm};

#[derive(Default)]
pub struct Defences {
    pub walls: Walls,
    pub rules: Vec<RuleCount>,
}

impl Defences {
    pub(super) fn of(kind: &str, policy: &Policy, spec: &TierSpec) -> Self {
        let walls = match kind {
            _ if spec.seccomp.is_some() => Walls::Unknown,
            "jail" => Walls::Jail { has_own_network: policy.network.mode == NetworkMode::None },
            wasm::KIND => Walls::Wasi,
            _ if GUESTS.contains(&kind) => Walls::Guest,
            _ => Walls::Unknown,
        };
        // A later layer may repeat a rule.
        let actions: BTreeMap<_, _> = policy.rules.all().iter().map(|rule| (&rule.id, rule.action)).collect();
        let rules = actions.into_iter().map(|(id, action)| RuleCount { id: id.clone(), action, fired: 0 });
        Self { walls, rules: rules.collect() }
    }
}
