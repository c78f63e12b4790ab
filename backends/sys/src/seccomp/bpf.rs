//! A small assembler for classic BPF. It builds from the end, so every jump's target is known and far ones get a step.

use serde::{Deserialize, Serialize};

#[cfg(target_arch = "x86_64")]
pub const NATIVE_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
pub const NATIVE_ARCH: u32 = 0xc000_00b7;
/// Numbers from here up belong to x32, which shares its architecture with x86-64.
pub const X32_BIT: u32 = 0x4000_0000;
pub const MAX_LENGTH: usize = 4096;

/// Offsets into `seccomp_data`.
pub const NUMBER: u32 = 0;
pub const ARCH: u32 = 4;

/// The offset of an argument's low half. The high half is four bytes on.
pub const fn argument(index: u32) -> u32 {
    16 + 8 * index
}

pub const LOAD: u16 = 0x20;
const AND: u16 = 0x54;
const JUMP: u16 = 0x05;
pub const RETURN: u16 = 0x06;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(C)]
pub struct Instruction {
    pub code: u16,
    pub if_true: u8,
    pub if_false: u8,
    pub value: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Test {
    Equal = 0x15,
    Greater = 0x25,
    AtLeast = 0x35,
    AnyBit = 0x45,
}

/// A place in the program, counted from its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(usize);

#[derive(Default)]
pub struct Assembler(Vec<Instruction>);

impl Assembler {
    fn push(&mut self, code: u16, value: u32) -> Label {
        self.0.push(Instruction { code, if_true: 0, if_false: 0, value });
        Label(self.0.len())
    }

    fn distance(&self, to: Label) -> usize {
        self.0.len() - to.0
    }

    /// The number of instructions so far.
    pub fn length(&self) -> usize {
        self.0.len()
    }

    fn step_to(&mut self, to: Label) -> Label {
        match self.0[to.0 - 1] {
            Instruction { code: RETURN, value, .. } => self.push(RETURN, value),
            _ => self.push(JUMP, self.distance(to) as u32),
        }
    }

    /// Any instruction that does not jump, followed by `next`.
    pub fn statement(&mut self, code: u16, value: u32, next: Label) -> Label {
        if self.distance(next) > 0 {
            self.step_to(next);
        }
        self.push(code, value)
    }

    pub fn answer(&mut self, action: u32) -> Label {
        self.push(RETURN, action)
    }

    /// A whole program, which never runs past its own end.
    pub fn program(&mut self, program: &[Instruction]) -> Label {
        self.0.extend(program.iter().rev());
        Label(self.0.len())
    }

    pub fn load(&mut self, offset: u32, next: Label) -> Label {
        self.statement(LOAD, offset, next)
    }

    pub fn and(&mut self, mask: u32, next: Label) -> Label {
        self.statement(AND, mask, next)
    }

    pub fn branch(&mut self, test: Test, value: u32, yes: Label, no: Label) -> Label {
        self.branch_as(test as u16, value, yes, no)
    }

    pub fn branch_as(&mut self, code: u16, value: u32, mut yes: Label, mut no: Label) -> Label {
        // One short of the reach of a byte, since a step for the second may come between.
        for target in [&mut yes, &mut no] {
            if self.distance(*target) > 254 {
                *target = self.step_to(*target);
            }
        }
        self.0.push(Instruction { code, if_true: self.distance(yes) as u8, if_false: self.distance(no) as u8, value });
        Label(self.0.len())
    }

    /// Compares the loaded value with each of `values`.
    pub fn any_of(&mut self, values: impl IntoIterator<Item = u32>, yes: Label, no: Label) -> Label {
        values.into_iter().fold(no, |no, value| self.branch(Test::Equal, value, yes, no))
    }

    /// A binary search. Each entry, in rising order, gives the target from its value up; the first is for 0.
    pub fn ranges(&mut self, entries: &[(u32, Label)]) -> Label {
        match entries.split_at(entries.len() / 2) {
            ([], [(_, only)]) => *only,
            (low, high) => {
                let (above, below) = (self.ranges(high), self.ranges(low));
                self.branch(Test::AtLeast, high[0].0, above, below)
            }
        }
    }

    /// Goes to each number's own target, and to `otherwise` for the rest. The numbers must rise.
    pub fn switch(&mut self, cases: impl IntoIterator<Item = (u32, Label)>, otherwise: Label) -> Label {
        let mut entries = vec![(0, otherwise)];
        for (number, target) in cases {
            entries.pop_if(|last| last.0 == number);
            entries.push((number, target));
            entries.extend(number.checked_add(1).map(|next| (next, otherwise)));
        }
        entries.dedup_by_key(|entry| entry.1);
        self.ranges(&entries)
    }

    /// Whether a whole 64-bit argument equals `value`.
    pub fn argument_is(&mut self, index: u32, value: u64, yes: Label, no: Label) -> Label {
        let high = self.branch(Test::Equal, (value >> 32) as u32, yes, no);
        let high = self.load(argument(index) + 4, high);
        let low = self.branch(Test::Equal, value as u32, high, no);
        self.load(argument(index), low)
    }

    /// Loads the number of a call of this architecture and goes to `native`. Others, x32 among them, go to `foreign`.
    pub fn native_only(&mut self, native: Label, foreign: Label) -> Label {
        let number = self.branch(Test::AtLeast, X32_BIT, foreign, native);
        let number = self.load(NUMBER, number);
        let arch = self.branch(Test::Equal, NATIVE_ARCH, number, foreign);
        self.load(ARCH, arch)
    }

    pub fn finish(mut self, start: Label) -> Vec<Instruction> {
        if self.distance(start) > 0 {
            self.step_to(start);
        }
        self.0.reverse();
        self.0
    }
}

/// What a filter answers for a call. This is how a refusal is traced back to its rule, and how filters are tested.
pub fn evaluate(filter: &[Instruction], arch: u32, number: u32, args: &[u64; 6]) -> u32 {
    let (mut a, mut x, mut memory, mut at) = (0u32, 0u32, [0u32; 16], 0);
    loop {
        let Instruction { code, if_true, if_false, value } = filter[at];
        at += 1;
        let operand = if code & 0x08 == 0 { value } else { x };
        match code {
            RETURN => return value,
            JUMP => at += value as usize,
            LOAD if value == NUMBER => a = number,
            LOAD if value == ARCH => a = arch,
            LOAD => a = (args[(value as usize - 16) / 8] >> (value % 8 * 8)) as u32,
            0x00 => a = value,
            0x02 => memory[value as usize] = a,
            0x07 => x = a,
            0x60 => a = memory[value as usize],
            0x61 => x = memory[value as usize],
            0x44 | 0x4c => a |= operand,
            AND | 0x5c => a &= operand,
            _ => {
                let holds = match code & !0x08 {
                    0x15 => a == operand,
                    0x25 => a > operand,
                    0x35 => a >= operand,
                    0x45 => a & operand != 0,
                    _ => unreachable!("no filter of ours holds the instruction {code:#x}"),
                };
                at += usize::from(if holds { if_true } else { if_false });
            }
        }
    }
}
