//! Architectures, and the names, numbers and arguments of their system calls.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use sandrill_config::{Diagnostic, diagnostic};

use super::tokens::unknown;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    Aarch64,
}

/// What may follow `ON`, each with the usual name of its architecture.
pub const GUARDS: [(&str, &str); 13] = [
    ("x86_64", "x86_64"),
    ("amd64", "x86_64"),
    ("aarch64", "aarch64"),
    ("arm64", "aarch64"),
    ("arm", "arm"),
    ("x86", "x86"),
    ("i386", "x86"),
    ("mips", "mips"),
    ("mipso32", "mips"),
    ("mips64", "mips64"),
    ("riscv64", "riscv64"),
    ("rv64", "riscv64"),
    ("m68k", "m68k"),
];

/// How much of an argument's register the kernel reads. Kafel treats 16 bits as 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Narrow,
    Wide,
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: String,
    pub width: Width,
}

pub struct Call {
    pub number: u32,
    pub arguments: Vec<Argument>,
}

type Table = BTreeMap<&'static str, Call>;

impl Arch {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];
    pub const NATIVE: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    /// The value of `seccomp_data.arch`.
    pub fn audit(self) -> u32 {
        match self {
            Self::X86_64 => 0xc000_003e,
            Self::Aarch64 => 0xc000_00b7,
        }
    }

    pub fn calls(self) -> &'static Table {
        static TABLES: LazyLock<[Table; 2]> = LazyLock::new(|| Arch::ALL.map(Arch::read_table));
        &TABLES[self as usize]
    }

    fn read_table(self) -> Table {
        let entry = |line: &'static str| {
            let mut fields = line.split(' ');
            let (name, numbers) = (fields.next()?, [fields.next()?, fields.next()?]);
            let number = numbers[self as usize].parse().ok()?;
            let arguments = fields.filter_map(|field| field.split_once(':')).map(|(name, bytes)| Argument {
                name: name.into(),
                width: if bytes == "8" { Width::Wide } else { Width::Narrow },
            });
            Some((name, Call { number, arguments: arguments.collect() }))
        };
        include_str!("calls.txt").lines().filter(|line| !line.starts_with('#')).filter_map(entry).collect()
    }

    /// A call's number by the name that manual pages and strace use.
    pub fn usual_number(self, name: &str) -> Option<u32> {
        match self {
            Self::X86_64 => name.parse::<syscalls::x86_64::Sysno>().ok().map(|call| call.id() as u32),
            Self::Aarch64 => name.parse::<syscalls::aarch64::Sysno>().ok().map(|call| call.id() as u32),
        }
    }

    /// The message for a name that is not in the table. Spelling alone would send `fstat` to `fstatfs`.
    pub fn unknown_call<'a>(self, name: &str, constants: impl Iterator<Item = &'a str>) -> Diagnostic {
        let hint = if let Some(number) = self.usual_number(name) {
            match self.calls().iter().find(|(_, call)| call.number == number) {
                Some((known, _)) => format!("did you mean `{known}`? Kafel uses the kernel's own names"),
                None => format!("Kafel has no name for it; write `SYSCALL[{number}]`"),
            }
        } else if let Some(other) = Self::ALL.iter().find(|other| other.calls().contains_key(name)) {
            format!("{} has none of that name; write `{name} ON {}`", self.name(), other.name())
        } else {
            let mut known: Vec<&str> = self.calls().keys().copied().collect();
            known.extend(constants);
            return unknown("system call", name, known);
        };
        diagnostic!("unknown system call `{name}`", "{hint}")
    }
}
