//! From tables of rules to BPF: the architecture, a search on the call's number, then that call's conditions.

use std::collections::{BTreeMap, HashMap};

use sandrill_sys::seccomp::bpf;
use sandrill_sys::seccomp::bpf::{Assembler, Instruction, Label, Test, X32_BIT};

use super::abi::Abi;
use super::oci::{Comparison, Condition};
use super::rules::Table;

#[derive(Default)]
struct Generator {
    code: Assembler,
    answers: HashMap<u32, Label>,
}

/// A call by an ABI that has no table kills its thread, as under libseccomp.
pub(super) fn filter(tables: &[Table], default: u32) -> Vec<Instruction> {
    let mut generator = Generator::default();
    let (default, foreign) = (generator.answer(default), generator.answer(libc::SECCOMP_RET_KILL_THREAD));
    // x32 shares its architecture with x86-64, and so its search.
    let mut architectures = BTreeMap::<u32, BTreeMap<u32, Label>>::new();
    for table in tables {
        architectures.entry(table.abi.audit()).or_default().extend(generator.calls(table, default));
    }
    let has = |abi| tables.iter().any(|table| table.abi == abi);
    let mut code = generator.code;
    let mut next = foreign;
    for (architecture, calls) in architectures {
        let mut search = code.switch(calls, default);
        if architecture == Abi::X86_64.audit() && !has(Abi::X32) {
            // Else a deny list would let each call through by its x32 number. A tracer skips a call by making it -1.
            let skipped = code.branch(Test::Equal, u32::MAX, default, foreign);
            search = code.branch(Test::AtLeast, X32_BIT, skipped, search);
        }
        let number = code.load(bpf::NUMBER, search);
        next = code.branch(Test::Equal, architecture, number, next);
    }
    let start = code.load(bpf::ARCH, next);
    code.finish(start)
}

impl Generator {
    fn answer(&mut self, answer: u32) -> Label {
        *self.answers.entry(answer).or_insert_with(|| self.code.answer(answer))
    }

    fn calls(&mut self, table: &Table, default: Label) -> BTreeMap<u32, Label> {
        let mut targets = BTreeMap::new();
        for (number, cases) in &table.calls {
            let mut next = default;
            for case in cases.iter().rev() {
                let mut matched = self.answer(case.answer);
                for condition in &case.conditions {
                    matched = self.condition(condition, table.abi, matched, next);
                }
                next = matched;
            }
            targets.insert(*number, next);
        }
        targets
    }

    fn condition(&mut self, condition: &Condition, abi: Abi, yes: Label, no: Label) -> Label {
        let (test, yes, no) = match condition.op {
            Comparison::Equal | Comparison::MaskedEqual => (Test::Equal, yes, no),
            Comparison::Unequal => (Test::Equal, no, yes),
            Comparison::Greater => (Test::Greater, yes, no),
            Comparison::AtMost => (Test::Greater, no, yes),
            Comparison::AtLeast => (Test::AtLeast, yes, no),
            Comparison::Less => (Test::AtLeast, no, yes),
        };
        let (mask, value) = match condition.op {
            Comparison::MaskedEqual => (condition.value, condition.value_two & condition.value),
            _ => (u64::MAX, condition.value),
        };
        let offset = bpf::argument(condition.index.into());
        let low = self.code.branch(test, value as u32, yes, no);
        let low = self.load(offset, mask as u32, low);
        if !abi.is_wide() {
            return low;
        }
        // The high halves decide unless they are equal.
        let high_value = (value >> 32) as u32;
        let mut high = self.code.branch(Test::Equal, high_value, low, no);
        if !matches!(test, Test::Equal) {
            high = self.code.branch(Test::Greater, high_value, yes, high);
        }
        self.load(offset + 4, (mask >> 32) as u32, high)
    }

    fn load(&mut self, offset: u32, mask: u32, next: Label) -> Label {
        let next = if mask == u32::MAX { next } else { self.code.and(mask, next) };
        self.code.load(offset, next)
    }
}
