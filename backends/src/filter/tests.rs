//! The compiled filter, with the supervisor's answer, against what a policy says. Filters are interpreted, never loaded.

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestError, TestRunner};
use sandrill_api::syscall::{Syscall, name_of};
use sandrill_policy::{ArgumentRule, Policy};

use super::*;

const I386: u32 = 0x4000_0003;
const FOREIGN: [u32; 4] = [I386, 0x4000_0028, bpf::NATIVE_ARCH ^ 0x3e ^ 0xb7, 0];
const NUMBERS: u32 = 520;

/// Few enough that conditions overlap and clash.
fn value() -> impl Strategy<Value = u32> {
    let edges = vec![0xff, 0x5412, libc::SECCOMP_RET_TRACE, 0x7fff_ffff, 0x8000_0000, u32::MAX];
    prop_oneof![0..4u32, prop::sample::select(edges), (0..32).prop_map(|bit| 1u32 << bit), any::<u32>()]
}

fn condition() -> impl Strategy<Value = Condition> {
    let values = || prop_oneof![Just(Vec::new()), prop::collection::vec(value(), 1..4)];
    (0..6u8, values(), values(), prop_oneof![Just(0), value()])
        .prop_map(|(arg, one_of, none_of, bits_clear)| Condition { arg, one_of, none_of, bits_clear })
        .prop_filter("it tests nothing", |test| test.one_of.len() + test.none_of.len() > 0 || test.bits_clear != 0)
}

/// The default or nothing, with calls taken out and calls put in each of the three parts.
fn policy() -> impl Strategy<Value = Syscalls> {
    let default = Policy::default().syscalls;
    let numbers = (0..NUMBERS).filter(|number| syscalls::Sysno::new(*number as usize).is_some());
    let known: Vec<Syscall> = numbers.filter_map(|number| name_of(number.into()).parse().ok()).collect();
    let call = || prop::sample::select(known.clone());
    let plain = prop::sample::select(vec![None, Some(Decision::Always), Some(Decision::Never)]);
    let rule = (call(), prop::collection::vec(condition(), 1..4), prop::collection::vec(condition(), 0..3))
        .prop_map(|(call, when, or_when)| ArgumentRule { id: "made".into(), call, when, or_when });
    let parts = (any::<[bool; 2]>(), prop::collection::vec((call(), plain), 0..400), prop::collection::vec(rule, 0..5));
    parts.prop_map(move |([inherits, kills], plain, rules)| {
        let mut calls = if inherits { default.calls.clone() } else { BTreeMap::new() };
        for (call, decision) in plain {
            calls.remove(&call);
            calls.extend(decision.map(|decision| (call, decision)));
        }
        calls.extend(rules.into_iter().map(|rule| (rule.call.clone(), Decision::ByArgument(rule))));
        Syscalls { calls, on_refusal: if kills { Refusal::Kill } else { Refusal::Error } }
    })
}

/// For each way through a rule: arguments that take it, and those with one of them at or beside a value that it names.
fn near(rule: &ArgumentRule, noise: [u64; 6]) -> Vec<[u64; 6]> {
    let mut all = Vec::new();
    for way in rule.ways() {
        let with = |mut args: [u64; 6], test: &Condition, low: u32| {
            args[usize::from(test.arg)] = noise[usize::from(test.arg)] << 32 | u64::from(low);
            args
        };
        let fitting = way.iter().fold(noise, |args, test| {
            let free = args[usize::from(test.arg)] as u32 & !test.bits_clear;
            let mut tries = test.one_of.iter().copied().chain([free, 0]).map(|low| with(args, test, low));
            tries.find(|args| test.holds(args)).unwrap_or(args)
        });
        all.push(fitting);
        for test in way {
            let named =
                test.one_of.iter().chain(&test.none_of).flat_map(|v| [v.wrapping_sub(1), *v, v.wrapping_add(1)]);
            let flipped = (0..32).map(|bit| fitting[usize::from(test.arg)] as u32 ^ 1 << bit);
            all.extend(named.chain(flipped).map(|low| with(fitting, test, low)));
        }
    }
    all
}

fn compare(syscalls: &Syscalls, filter: &[Instruction], noise: [u64; 6]) -> Result<(), TestCaseError> {
    let decisions: BTreeMap<_, _> = syscalls.calls.iter().map(|(call, decision)| (call.number(), decision)).collect();
    for number in (0..NUMBERS).chain([bpf::X32_BIT - 1, 0x8000_0000, u32::MAX]) {
        let decision = decisions.get(&Some(number.into()));
        let mut tries = vec![noise];
        if let Some(Decision::ByArgument(rule)) = decision {
            tries.extend(near(rule, noise));
        }
        for args in &tries {
            let is_allowed = match decision {
                Some(Decision::Always) => true,
                Some(Decision::ByArgument(rule)) => rule.ways().any(|way| way.iter().all(|test| test.holds(args))),
                Some(Decision::Never) | None => false,
            };
            let expected = if is_allowed { libc::SECCOMP_RET_ALLOW } else { libc::SECCOMP_RET_USER_NOTIF };
            prop_assert_eq!(bpf::evaluate(filter, bpf::NATIVE_ARCH, number, args), expected, "{} {:x?}", number, args);
        }
        for (arch, number) in
            FOREIGN.map(|arch| (arch, number)).into_iter().chain([(bpf::NATIVE_ARCH, number | bpf::X32_BIT)])
        {
            prop_assert_eq!(
                bpf::evaluate(filter, arch, number, &noise),
                libc::SECCOMP_RET_USER_NOTIF,
                "{:x} {:x}",
                arch,
                number
            );
        }
    }
    Ok(())
}

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { rng_seed, failure_persistence: None, cases, max_shrink_iters: 0, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 2000, ..config(128) })]

    #[test]
    fn the_filter_decides_as_the_policy_says(syscalls in policy(), noise: [u64; 6]) {
        let filter = compile(&syscalls);
        prop_assume!(!matches!(filter, Err(TooLong)));
        compare(&syscalls, &filter.unwrap(), noise)?;
    }

    #[test]
    fn a_refusal_is_answered_as_the_policy_says(
        syscalls in policy(), number in 0..NUMBERS, abi in prop::sample::select(vec![(bpf::NATIVE_ARCH, 0), (bpf::NATIVE_ARCH, bpf::X32_BIT), (I386, 0)]),
    ) {
        let is_listed = syscalls.calls.keys().any(|call| call.name() == name_of(number.into()));
        let call = Notification::elsewhere(abi.0, number | abi.1);
        let errno = if is_listed || abi != (bpf::NATIVE_ARCH, 0) { libc::EPERM } else { libc::ENOSYS };
        match refuse(&syscalls, &call).0 {
            Answer::Errno(answer) => prop_assert_eq!((syscalls.on_refusal, answer), (Refusal::Error, errno)),
            _ => prop_assert_eq!(syscalls.on_refusal, Refusal::Kill),
        }
    }
}

#[test]
fn a_planted_miscompilation_is_found() {
    enum Fault {
        /// Each instruction with this code and such a value is changed.
        Written(u16, fn(u32) -> bool, fn(&mut Instruction)),
        Read(fn(&mut ArgumentRule)),
    }
    use Fault::{Read, Written};
    let faults = [
        ("a search is off by one", Written(0x35, |value| value < NUMBERS, |it| it.code = 0x25)),
        ("the high half is read", Written(0x20, |value| value == bpf::argument(5), |it| it.value += 4)),
        ("a mask loses its top bit", Written(0x54, |_| true, |it| it.value &= 0x7fff_ffff)),
        ("the ABI is not checked", Written(0x15, |value| value == bpf::NATIVE_ARCH, |it| it.if_false = it.if_true)),
        (
            "a value is taken for an action",
            Written(0x15, |value| value == libc::SECCOMP_RET_TRACE, |it| it.value = libc::SECCOMP_RET_USER_NOTIF),
        ),
        ("`or_when` is dropped", Read(|rule| rule.or_when.clear())),
        ("a third choice is dropped", Read(|rule| rule.when[0].one_of.truncate(2))),
        ("a third exception is dropped", Read(|rule| rule.when[0].none_of.truncate(2))),
    ];
    for (name, fault) in faults {
        let found = TestRunner::new(config(128)).run(&(policy(), any::<[u64; 6]>()), |(syscalls, noise)| {
            let mut misread = syscalls.clone();
            for decision in misread.calls.values_mut() {
                if let (Read(change), Decision::ByArgument(rule)) = (&fault, decision) {
                    change(rule);
                }
            }
            let Ok(mut filter) = compile(&misread) else { return Ok(()) };
            if let Written(code, is_hit, change) = fault {
                filter.iter_mut().filter(|it| it.code == code && is_hit(it.value)).for_each(change);
            }
            compare(&syscalls, &filter, noise)
        });
        assert!(matches!(found, Err(TestError::Fail(..))), "it goes unnoticed that {name}");
    }
}
