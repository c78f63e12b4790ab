//! A compiler for Kafel, the seccomp policy language of nsjail.
//!
//! A filter from here decides as one from Kafel does, oddities included, so a drill tests the policy that a user
//! really runs. `lexer` makes tokens and follows includes, `parser` and `expression` make rules of them, with names
//! from `calls`, and `generate` makes the filter.

mod calls;
mod expression;
mod generate;
mod lexer;
mod parser;
mod rules;
#[cfg(test)]
mod tests;
mod tokens;

use calls::Arch;
use sandrill_config::{Diagnostic, Problem};
use sandrill_sys::seccomp::bpf::Instruction;

/// Maps the name in an `#include` to the file's display name and text, or to an error message.
pub type Include<'a> = dyn Fn(&str) -> Result<(String, String), Diagnostic> + 'a;

/// Compiles a policy for this machine's architecture. A call of any other architecture kills its thread.
///
/// As in Kafel, an x32 number is just a number that no name stands for, so it gets the default action.
pub fn compile(name: &str, text: &str, include: &Include) -> Result<Vec<Instruction>, Problem> {
    compile_for(Arch::NATIVE, name, text, include)
}

/// The policy with each `#include` replaced by its file, and without comments. There is none if it includes nothing.
pub fn expand(name: &str, text: &str, include: &Include) -> Result<Option<String>, Problem> {
    lexer::read(name, text, include).map(|(_, expanded)| expanded)
}

/// How a policy names the call of this number here. Older releases of Kafel have no names for the newest calls.
pub fn name_of(number: i64) -> String {
    let named = Arch::NATIVE.calls().iter().find(|(_, call)| i64::from(call.number) == number && number < 424);
    named.map_or_else(|| format!("SYSCALL[{number}]"), |(name, _)| (*name).into())
}

fn compile_for(arch: Arch, name: &str, text: &str, include: &Include) -> Result<Vec<Instruction>, Problem> {
    let policy = parser::parse(lexer::read(name, text, include)?.0, arch)?;
    generate::filter(&policy, arch).map_err(|generate::TooLong| {
        let message = Diagnostic::new(
            format!("the policy needs more than {} BPF instructions", generate::MAX_INSTRUCTIONS),
            "use fewer or simpler conditions on arguments",
        );
        Problem::new(name, message)
    })
}
