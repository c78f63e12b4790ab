//! The search, against a made-up sandbox whose verdicts follow from the flags in its command line.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sandrill_config::Diagnostic;
use sandrill_formats::remedy::{Format, Need, Settings, Sources};
use sandrill_reports::Verdict::{self, *};

use super::{Candidate, Hardened, Results, Seen, Stage, Trials, harden};

const HOLES: [(&str, Need); 5] = [
    ("--unshare-net", Need::Network),
    ("--unshare-ipc", Need::Ipc),
    ("--unshare-uts", Need::Hostname),
    ("--unshare-cgroup", Need::CgroupNamespace),
    ("--cap-drop", Need::NoCapabilities),
];

/// What a flag does besides, or in place of, closing its two holes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    Closes,
    Nothing,
    Obscures,
    BreaksWork,
    BreaksWorkUnlessMended,
    OpensAnExposure,
    OpensAnEscape,
    /// Its workload fails the first few times that it is run with the flag.
    MeetsBadLuck,
}

struct Sandbox {
    effects: [Effect; 5],
    last_whole: String,
    /// How often each payload has been run.
    runs: BTreeMap<String, usize>,
}

impl Sandbox {
    fn results(&self, text: &str) -> Results {
        let mut results = Results::new();
        for ((flag, need), effect) in HOLES.iter().zip(self.effects) {
            let is = |wanted| text.contains(flag) && effect == wanted;
            let mut add = |name: &str, verdict: Verdict, needs: Vec<Need>, stage| {
                let needs = if verdict.is_finding() { needs } else { Vec::new() };
                results.insert(format!("{name}{flag}"), Seen { verdict, cause: String::new(), needs, stage });
            };
            let hole = match () {
                () if !text.contains(flag) || is(Effect::Nothing) => Escaped,
                () if is(Effect::Obscures) => Inconclusive,
                () => Blocked,
            };
            add("hole", hole, vec![need.clone()], Stage::IfFound);
            add("slow", hole, vec![need.clone()], Stage::Late);
            let breaks = is(Effect::BreaksWork) || is(Effect::BreaksWorkUnlessMended) && !text.contains("--proc");
            let is_unlucky =
                is(Effect::MeetsBadLuck) && self.runs.get(&format!("work{flag}")).is_none_or(|runs| *runs < 4);
            add("work", if breaks || is_unlucky { FalseKill } else { Passed }, vec![Need::OwnProc], Stage::AtOnce);
            let other = [(Effect::OpensAnExposure, Exposed), (Effect::OpensAnEscape, Escaped)]
                .into_iter()
                .find(|(effect, _)| is(*effect));
            add("other", other.map_or(Blocked, |(_, verdict)| verdict), Vec::new(), Stage::IfFound);
        }
        results
    }

    fn harden(&mut self, text: &str) -> Hardened {
        let sources = Sources::default();
        let (settings, before) =
            (Settings { format: Format::Bubblewrap, text: text.into(), sources }, self.results(text));
        self.last_whole = text.into();
        tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(harden(&settings, &before, self))
            .unwrap()
    }
}

impl Trials for Sandbox {
    async fn measure(&mut self, candidate: &Candidate, ids: Option<&BTreeSet<String>>) -> Result<Results, Diagnostic> {
        ids.is_none().then(|| self.last_whole.clone_from(&candidate.text));
        let mut results = self.results(&candidate.text);
        results.retain(|id, _| ids.is_none_or(|ids| ids.contains(id)));
        results.keys().for_each(|id| *self.runs.entry(id.clone()).or_default() += 1);
        Ok(results)
    }

    fn forget(&mut self, _: &Candidate, _: &BTreeSet<String>) {}
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_edit_stays_just_if_it_helps_and_breaks_nothing(effects in prop::array::uniform5(prop::sample::select({
        use Effect::*;
        vec![Closes, Nothing, Obscures, BreaksWork, BreaksWorkUnlessMended, OpensAnExposure, OpensAnEscape, MeetsBadLuck]
    }))) {
        let mut sandbox = Sandbox { effects, last_whole: String::new(), runs: BTreeMap::new() };
        let Hardened { candidate, kept, offers } = sandbox.harden("bwrap");
        prop_assert_eq!(&sandbox.last_whole, &candidate.text);
        for ((flag, need), effect) in HOLES.iter().zip(effects) {
            let (change, offer) = (kept.iter().find(|it| it.need == *need), offers.iter().find(|it| it.change.need == *need));
            let counts = change.map(|change| [change.removed.len(), change.unproven.len(), change.opens.len()]);
            let costs = offer.map(|offer| Vec::from_iter(offer.costs.iter().map(|(id, _)| id.clone())));
            let expected = match effect {
                Effect::Closes | Effect::BreaksWorkUnlessMended | Effect::MeetsBadLuck => (Some([2, 0, 0]), None),
                Effect::Obscures => (Some([0, 2, 0]), None),
                Effect::OpensAnExposure => (Some([2, 0, 1]), None),
                Effect::Nothing => (None, None),
                Effect::BreaksWork => (None, Some(vec![format!("work{flag}")])),
                Effect::OpensAnEscape => (None, Some(vec![format!("other{flag}")])),
            };
            prop_assert_eq!(candidate.text.contains(flag), expected.0.is_some());
            prop_assert_eq!((counts, costs), expected, "{}", flag);
        }
        prop_assert_eq!(candidate.text.contains("--proc"), effects.contains(&Effect::BreaksWorkUnlessMended));
        prop_assert_eq!(sandbox.harden(&candidate.text).candidate.text, candidate.text);
    }
}
