//! Filters are interpreted, never loaded. Most tests compile for x86-64, so their numbers hold on any machine.

mod errors;
mod generated;
mod language;

use libc::{SECCOMP_RET_ALLOW as ALLOW, SECCOMP_RET_ERRNO as ERRNO, SECCOMP_RET_KILL_THREAD as KILL};
use sandrill_config::diagnostic;
use sandrill_sys::seccomp::bpf;
use sandrill_sys::seccomp::bpf::evaluate;

use super::*;

const READ: u32 = 0;
const WRITE: u32 = 1;

fn with_files(text: &str, files: &[(&str, &str)]) -> Result<Vec<Instruction>, Problem> {
    let include = |name: &str| {
        let (_, text) = files.iter().find(|file| file.0 == name).ok_or(diagnostic!("no such file"))?;
        Ok((format!("dir/{name}"), text.to_string()))
    };
    compile_for(Arch::X86_64, "main", text, &include)
}

fn run(filter: &[Instruction], number: u32, given: &[u64]) -> u32 {
    let mut args = [0; 6];
    args[..given.len()].copy_from_slice(given);
    evaluate(filter, Arch::X86_64.audit(), number, &args)
}

#[track_caller]
fn decide(text: &str, number: u32, args: &[u64]) -> u32 {
    run(&with_files(text, &[]).unwrap(), number, args)
}

/// Whether a condition holds for `read`, whose `fd` has 32 bits and whose `buf` and `count` have 64.
#[track_caller]
fn holds(condition: &str, args: &[u64]) -> bool {
    decide(&format!("ALLOW {{ read {{ {condition} }} }}"), READ, args) == ALLOW
}
