//! What a compiled filter refuses, in groups, and a way past it for some of them.

use std::collections::{BTreeMap, BTreeSet};

use sandrill_api::syscall::name_of;
use sandrill_policy::{Decision, Syscalls};
use sandrill_sys::seccomp::bpf;
use sandrill_sys::seccomp::bpf::{Assembler, Instruction};

use super::Protection;

/// Each line is a name and its calls. A call that is refused by name and is in no line is a group of its own.
const GROUPS: &str = include_str!("groups.txt");
/// Well past the last system call.
const NUMBERS: u32 = 1024;
const UNLISTED: &str = "unlisted";
/// No action of the kernel's.
const READS_ARGUMENT: u32 = 0x1234_0000;
const I386: u32 = 0x4000_0003;

fn group_of(call: &str) -> Option<&'static str> {
    GROUPS.lines().find(|line| line.split(' ').skip(1).any(|own| own == call))?.split(' ').next()
}

/// Each call that is not always allowed is in exactly one. `policy` names the rules, if the filter came from one.
pub(super) fn protections(filter: &[Instruction], policy: Option<&Syscalls>) -> Vec<Protection> {
    // A copy that answers as soon as it would look at an argument.
    let stop = |step: &Instruction| match step.code == bpf::LOAD && step.value > bpf::ARCH {
        true => Instruction { code: bpf::RETURN, value: READS_ARGUMENT, ..*step },
        false => *step,
    };
    let blind: Vec<Instruction> = filter.iter().map(stop).collect();
    let answer = |arch, number| bpf::evaluate(&blind, arch, number, &[0; 6]) & libc::SECCOMP_RET_ACTION_FULL;
    let allows = |arch, number| matches!(answer(arch, number), libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG);
    let listed = policy.iter().flat_map(|policy| &policy.calls);
    let listed: BTreeMap<i64, &Decision> = listed.filter_map(|(call, how)| Some((call.number()?, how))).collect();
    let is_allowlist = !allows(bpf::NATIVE_ARCH, NUMBERS);
    let mut groups: BTreeMap<String, BTreeSet<u32>> = BTreeMap::new();
    for number in (0..NUMBERS).filter(|number| !allows(bpf::NATIVE_ARCH, *number)) {
        let call = name_of(number.into());
        let name = match (listed.get(&number.into()), group_of(&call)) {
            (Some(Decision::ByArgument(rule)), _) => format!("by_argument:{}", rule.id),
            (None, _) if policy.is_some() => UNLISTED.into(),
            _ if answer(bpf::NATIVE_ARCH, number) == READS_ARGUMENT => format!("by_argument:{call}"),
            (None, None) if is_allowlist => UNLISTED.into(),
            (_, group) => format!("never:{}", group.unwrap_or(&call)),
        };
        groups.entry(name).or_default().insert(number);
    }
    let protection = |(name, numbers): (String, BTreeSet<u32>)| {
        let calls = || numbers.iter().map(|number| name_of((*number).into())).collect::<Vec<_>>().join(", ");
        let about = match name.split(':').next() {
            Some(UNLISTED) => "refuses the system calls that it does not name".into(),
            Some("never") => format!("refuses {}", calls()),
            _ => format!("checks the arguments of {}", calls()),
        };
        Protection::Calls { name, about, numbers }
    };
    let is_guarded =
        (0..NUMBERS).any(|number| !allows(I386, number) || !allows(bpf::NATIVE_ARCH, number | bpf::X32_BIT));
    groups.into_iter().map(protection).chain(is_guarded.then_some(Protection::Abi)).collect()
}

/// The calls that go past a filter.
#[derive(Default)]
pub(super) struct Opening {
    pub numbers: BTreeSet<u32>,
    /// Those of every other ABI.
    pub foreign: bool,
}

impl Opening {
    pub fn before(&self, filter: &[Instruction]) -> Vec<Instruction> {
        let mut code = Assembler::default();
        let (own, allow) = (code.program(filter), code.answer(libc::SECCOMP_RET_ALLOW));
        let native = code.switch(self.numbers.iter().map(|number| (*number, allow)), own);
        let start = code.native_only(native, if self.foreign { allow } else { own });
        code.finish(start)
    }
}

#[cfg(test)]
mod tests {
    use sandrill_policy::Policy;

    use super::*;

    #[test]
    fn each_refused_call_is_opened_by_exactly_one_protection() {
        let policy = Policy::default().syscalls;
        let filter = crate::filter::compile(&policy).unwrap();
        let allows = |filter: &[Instruction], number| {
            bpf::evaluate(filter, bpf::NATIVE_ARCH, number, &[0x7fff_ffff, 0x5412 | 0o26200, 0x7fff_ffff, 0o6000, 0, 0])
                == libc::SECCOMP_RET_ALLOW
        };
        // As for a policy, and as for a filter of which nothing else is known.
        for named in [Some(&policy), None] {
            let open = |protection: &Protection| match protection {
                Protection::Calls { numbers, .. } => Opening { numbers: numbers.clone(), foreign: false },
                _ => Opening { numbers: BTreeSet::new(), foreign: true },
            };
            let opened: Vec<_> = protections(&filter, named).iter().map(|one| open(one).before(&filter)).collect();
            for number in (0..NUMBERS).chain([bpf::X32_BIT | 1]) {
                let expected = if allows(&filter, number) { opened.len() } else { 1 };
                assert_eq!(opened.iter().filter(|filter| allows(filter, number)).count(), expected, "call {number}");
            }
        }
    }
}
