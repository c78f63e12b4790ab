mod generated;
mod reading;
#[cfg(target_arch = "x86_64")]
mod reference;

use sandrill_sys::seccomp::bpf;
use sandrill_sys::seccomp::bpf::Instruction;

use super::Profile;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const KILL: u32 = libc::SECCOMP_RET_KILL_THREAD;

const fn errno(number: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | number as u32
}

fn compile(text: &str) -> Vec<Instruction> {
    Profile::parse("p.json", text).unwrap().compile(&[]).unwrap()
}

fn answer(filter: &[Instruction], call: i64, first: u64) -> u32 {
    bpf::evaluate(filter, bpf::NATIVE_ARCH, call as u32, &[first, 0, 0, 0, 0, 0])
}
