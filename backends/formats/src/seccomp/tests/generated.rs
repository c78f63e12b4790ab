//! Generated profiles, against a plain reading of their rules.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const CALLS: [(&str, i64); 4] =
    [("read", libc::SYS_read), ("write", libc::SYS_write), ("socket", libc::SYS_socket), ("bpf", libc::SYS_bpf)];
const ACTIONS: [(&str, u32); 9] = [
    ("KILL", 0),
    ("KILL_THREAD", 0),
    ("KILL_PROCESS", 0x8000_0000),
    ("TRAP", 0x0003_0000),
    ("ERRNO", 0x0005_0000),
    ("NOTIFY", 0x7fc0_0000),
    ("TRACE", 0x7ff0_0000),
    ("LOG", 0x7ffc_0000),
    ("ALLOW", 0x7fff_0000),
];
const COMPARISONS: [&str; 7] = ["NE", "LT", "LE", "EQ", "GE", "GT", "MASKED_EQ"];
/// Both halves take each order against each other's.
const VALUES: [u64; 9] = [0, 1, 2, 3, 0xffff_ffff, 1 << 32, 1 << 32 | 2, 2 << 32 | 1, u64::MAX];

#[derive(Clone, Debug)]
struct Verdict(&'static str, u32, Option<u32>);

impl Verdict {
    fn errno(&self) -> Option<u32> {
        ["ERRNO", "TRACE"].contains(&self.0).then_some(self.2?)
    }

    fn answer(&self) -> u32 {
        self.1 | if ["ERRNO", "TRACE"].contains(&self.0) { self.2.unwrap_or(1) } else { 0 }
    }

    fn json(&self, action: &str, errno: &str) -> String {
        let errno = self.errno().map(|number| format!(r#", "{errno}": {number}"#)).unwrap_or_default();
        format!(r#""{action}": "SCMP_ACT_{}"{errno}"#, self.0)
    }
}

#[derive(Clone, Copy, Debug)]
struct Test(usize, &'static str, u64, u64);

impl Test {
    fn holds(&self, args: &[u64; 6]) -> bool {
        let (argument, Self(_, comparison, value, second)) = (args[self.0], *self);
        match comparison {
            "NE" => argument != value,
            "LT" => argument < value,
            "LE" => argument <= value,
            "EQ" => argument == value,
            "GE" => argument >= value,
            "GT" => argument > value,
            _ => argument & value == second & value,
        }
    }
}

#[derive(Clone, Debug)]
struct Rule {
    call: (&'static str, i64),
    verdict: Verdict,
    tests: Vec<Test>,
}

impl Rule {
    fn is_any(&self) -> bool {
        self.tests.iter().enumerate().any(|(at, test)| self.tests[..at].iter().any(|other| other.0 == test.0))
    }

    fn fits(&self, holds: impl Fn(&Test) -> bool) -> bool {
        if self.is_any() { self.tests.iter().any(holds) } else { self.tests.iter().all(holds) }
    }

    fn json(&self) -> String {
        let test = |Test(index, op, value, second): &Test| {
            format!(r#"{{"index": {index}, "op": "SCMP_CMP_{op}", "value": {value}, "valueTwo": {second}}}"#)
        };
        let tests: Vec<_> = self.tests.iter().map(test).collect();
        let verdict = self.verdict.json("action", "errnoRet");
        format!(r#"{{"names": ["{}"], {verdict}, "args": [{}]}}"#, self.call.0, tests.join(", "))
    }
}

fn verdict() -> impl Strategy<Value = Verdict> {
    (select(&ACTIONS[..]), prop::option::of(0..3u32)).prop_map(|((name, answer), errno)| Verdict(name, answer, errno))
}

fn rule() -> impl Strategy<Value = Rule> {
    let test = (select(&[0, 5][..]), select(&COMPARISONS[..]), select(&VALUES[..]), select(&VALUES[..]));
    let tests = prop::collection::vec(test.prop_map(|(index, op, value, second)| Test(index, op, value, second)), 0..4);
    (select(&CALLS[..]), verdict(), tests).prop_map(|(call, verdict, tests)| Rule { call, verdict, tests })
}

/// Every answer that the profile gives a call.
fn answers(default: &Verdict, rules: &[Rule], number: i64, args: &[u64; 6]) -> Vec<u32> {
    let rules = || rules.iter().filter(|rule| rule.call.1 == number && rule.verdict.answer() != default.answer());
    let plain = rules().find(|rule| rule.fits(|test| (test.1, test.2) == ("MASKED_EQ", 0)));
    let matching = rules().filter(|rule| plain.is_none() && rule.fits(|test| test.holds(args)));
    let mut answers: Vec<_> = matching.chain(plain).map(|rule| rule.verdict.answer()).collect();
    answers.dedup();
    if answers.is_empty() { vec![default.answer()] } else { answers }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 300, ..ProptestConfig::default()
    })]

    #[test]
    fn the_filter_decides_as_the_profile_says(default in verdict(), rules in prop::collection::vec(rule(), 0..6)) {
        let listed: Vec<_> = rules.iter().map(Rule::json).collect();
        let text = format!(r#"{{{}, "syscalls": [{}]}}"#, default.json("defaultAction", "defaultErrnoRet"), listed.join(","));
        let compiled = Profile::parse("p.json", text).unwrap().compile(&[]);
        let near = || VALUES.into_iter().chain([4, 0xffff_fffe, 1 << 32 | 1, 1 << 32 | 3, 2 << 32, 3 << 32, u64::MAX - 1]);
        let mut is_ambiguous = false;
        for number in CALLS.map(|(_, number)| number).into_iter().chain([libc::SYS_close]) {
            for args in near().flat_map(|first| near().map(move |last| [first, 7, 7, 7, 7, last])) {
                let expected = answers(&default, &rules, number, &args);
                is_ambiguous |= expected.len() > 1;
                if let Ok(filter) = &compiled {
                    let found = bpf::evaluate(filter, bpf::NATIVE_ARCH, number as u32, &args);
                    prop_assert_eq!(vec![found], expected, "call {} with {:x?}", number, args);
                }
            }
        }
        prop_assert_eq!(compiled.is_err(), is_ambiguous);
    }
}
