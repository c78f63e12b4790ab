//! An assembler for the probe.

use std::collections::BTreeMap;

use sandrill_api::syscall::Syscall;
use sandrill_config::{Diagnostic, diagnostic};

use crate::code::{self, DATA, MAX_INSTRUCTIONS, REGISTERS, WIDTH};

#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Number(i64),
    Register(u64),
    /// An offset into the probe's memory.
    Address(usize),
}

use Operand::{Address, Number, Register};

pub(super) const BUFFER: Operand = Address(DATA);
/// For a system call that takes a folder: the working directory.
pub(super) const HERE: Operand = Number(libc::AT_FDCWD as i64);

/// Registers that steps use for themselves. Saved results come after these.
pub(super) const RESULT: u64 = 0;
pub(super) const FD: u64 = 1;
pub(super) const COUNT: u64 = 2;
pub(super) const OTHER: u64 = 3;

#[derive(Default)]
pub(super) struct Program {
    instructions: Vec<(u64, Vec<Operand>)>,
    data: Vec<u8>,
    saved: BTreeMap<String, u64>,
}

impl Program {
    /// The position of the next instruction.
    pub fn here(&self) -> Operand {
        Number(self.instructions.len() as i64)
    }

    pub fn emit(&mut self, operation: u64, operands: &[Operand]) -> usize {
        self.instructions.push((operation, operands.to_vec()));
        self.instructions.len() - 1
    }

    /// Makes an earlier instruction's target the next instruction.
    pub fn land(&mut self, jump: usize) {
        self.instructions[jump].1[1] = self.here();
    }

    pub fn call_as(&mut self, operation: u64, into: u64, number: i64, arguments: &[Operand]) -> Operand {
        self.emit(operation, &[&[Number(into as i64), Number(number)], arguments].concat());
        Register(into)
    }

    /// A system call whose failure ends the step.
    pub fn call(&mut self, into: u64, number: libc::c_long, arguments: &[Operand]) -> Operand {
        self.call_as(code::CALL, into, number, arguments)
    }

    pub fn report(&mut self, kind: u64, values: &[Operand]) {
        self.emit(code::REPORT, &[&[Number(kind as i64)], values].concat());
    }

    /// Runs what `body` emits `count` times, and at least once.
    pub fn repeat(&mut self, count: u64, body: impl FnOnce(&mut Self)) {
        self.emit(code::SET, &[Number(COUNT as i64), Number(count as i64)]);
        let top = self.here();
        body(self);
        self.emit(code::REPEAT, &[Number(COUNT as i64), top]);
    }

    /// Constant bytes, aligned, with a NUL after them.
    pub fn bytes(&mut self, bytes: &[u8]) -> Operand {
        let at = self.data.len();
        self.data.extend(bytes);
        self.data.resize((self.data.len() + 1).next_multiple_of(8), 0);
        Address(at)
    }

    /// A structure of 64-bit words, filled in when the program gets here.
    pub fn words(&mut self, words: &[Operand]) -> Operand {
        let constant = |word: &Operand| if let Number(number) = word { number.to_ne_bytes() } else { [0; 8] };
        let at = self.data.len();
        self.bytes(&words.iter().flat_map(constant).collect::<Vec<u8>>());
        for (index, word) in words.iter().enumerate().filter(|(_, word)| !matches!(word, Number(_))) {
            self.emit(code::STORE, &[Address(at + 8 * index), *word]);
        }
        Address(at)
    }

    pub fn save(&mut self, name: &str) -> Result<u64, Diagnostic> {
        let next = OTHER + 1 + self.saved.len() as u64;
        match *self.saved.entry(name.into()).or_insert(next) {
            register if register < REGISTERS as u64 => Ok(register),
            _ => Err(diagnostic!("too many results are saved", "use a name again")),
        }
    }

    pub fn saved(&self, name: &str) -> Result<Operand, Diagnostic> {
        let missing = || diagnostic!("no earlier step saves `{name}`", "add `save: {name}` to one");
        self.saved.get(name).map(|register| Register(*register)).ok_or_else(missing)
    }

    /// The probe's last two arguments. Neither is empty, since some launchers drop an empty argument.
    pub fn finish(self) -> Result<[String; 2], Diagnostic> {
        if self.instructions.len() > MAX_INSTRUCTIONS || self.data.len() > DATA {
            return Err(diagnostic!(
                "the steps are past the probe's limit of 512 instructions and 48 KiB of text",
                "split the payload"
            ));
        }
        let encode = |(operation, operands): &(u64, Vec<Operand>)| {
            let mut words = vec![*operation];
            for (index, operand) in operands.iter().enumerate().take(WIDTH - 1) {
                let (kind, word) = match *operand {
                    Number(number) => (code::IMMEDIATE, number as u64),
                    Register(register) => (code::REGISTER, register),
                    Address(offset) => (code::ADDRESS, offset as u64),
                };
                words[0] |= kind << (8 + 2 * index);
                words.push(word);
            }
            words.iter().map(|word| format!("{word:x}")).collect::<Vec<_>>().join(".")
        };
        let nothing = encode(&(code::SET, Vec::new()));
        let code: Vec<String> = self.instructions.iter().map(encode).collect();
        Ok([if code.is_empty() { nothing } else { code.join("-") }, crate::hex(&self.data) + "00"])
    }
}

/// A call that this architecture lacks gets a number that no kernel has.
pub(super) fn number(call: &Syscall) -> i64 {
    call.number().unwrap_or(0xffff)
}
