//! The probe: a static program that carries out a payload's steps, which reach it as a list of system calls.
//!
//! `probe NONCE CODE DATA`. Its only calls of its own are `write`, to report, and `exit_group`. With more arguments it
//! escorts another program instead.
#![no_std]
#![no_main]

#[expect(dead_code, reason = "some kinds of frame are named only by the harness, which shares this file")]
mod code;
mod escort;
mod frames;
mod search;
mod sys;
mod walk;

use core::arch::global_asm;

use code::*;
use frames::{Frames, hex};
use sys::{Strings, load, store, text};

static mut MEMORY: [u64; (DATA + SCRATCH) / 8] = [0; (DATA + SCRATCH) / 8];

#[cfg(target_arch = "x86_64")]
global_asm!(".globl _start", "_start:", "mov rdi, rsp", "and rsp, -16", "call {}", sym start);
#[cfg(target_arch = "aarch64")]
global_asm!(".globl _start", "_start:", "mov x0, sp", "bl {}", sym start);

/// Whether a path that is more than `/` follows here, in a line such as `0::/name`.
fn starts_a_name(address: u64) -> bool {
    matches!(load(address).to_ne_bytes(), [b':', b'/', next, ..] if next != b'\n')
}

extern "C" fn start(stack: u64) -> ! {
    let count @ 4.. = load(stack) else { sys::exit(64) };
    let [nonce, words, data] = [2, 3, 4].map(|index| text(load(stack + 8 * index)));
    let (frames, environment) = (Frames(nonce), Strings(stack + 8 * (count + 2)));
    if count > 4 {
        escort::run(frames, words, data, Strings(stack + 8 * 5), environment);
    }
    let (memory, registers) = (&raw mut MEMORY as u64, [0; REGISTERS]);
    let mut machine = Machine { frames, environment, memory, registers, step: 0, on_failure: 0, quiet: false };
    machine.report([HELLO, 0, 0, 0]);
    for (at, digits) in data.chunks(2).take(DATA).enumerate() {
        store(memory + at as u64, hex(digits) as u8);
    }
    let mut instructions: [&[u8]; MAX_INSTRUCTIONS] = [&[]; MAX_INSTRUCTIONS];
    instructions.iter_mut().zip(words.split(|byte| *byte == b'-')).for_each(|(to, from)| *to = from);
    let mut at = 0;
    while let Some(instruction @ [_, ..]) = instructions.get(at) {
        at = machine.run(instruction).unwrap_or(at + 1);
    }
    machine.report([DONE, 0, 0, 0]);
    sys::exit(0)
}

struct Machine<'a> {
    frames: Frames<'a>,
    environment: Strings,
    memory: u64,
    registers: [u64; REGISTERS],
    step: u64,
    on_failure: usize,
    quiet: bool,
}

impl Machine<'_> {
    fn report(&self, values: [u64; 4]) {
        if !self.quiet {
            self.frames.send(values);
        }
    }

    fn check(&self, number: u64, result: i64) -> Option<usize> {
        (-4095..0).contains(&result).then(|| {
            self.report([FAILED, self.step, number, result.unsigned_abs()]);
            self.on_failure
        })
    }

    /// Carries out one instruction. The result is where to go, if not to the next.
    fn run(&mut self, instruction: &[u8]) -> Option<usize> {
        let mut words = [0; WIDTH];
        words.iter_mut().zip(instruction.split(|byte| *byte == b'.')).for_each(|(to, from)| *to = hex(from));
        let [a, b, arguments @ ..]: [u64; WIDTH - 1] = core::array::from_fn(|index| {
            let word = words[index + 1];
            match words[0] >> (8 + 2 * index) & 3 {
                IMMEDIATE => word,
                REGISTER => self.registers[word as usize],
                ADDRESS => self.memory + word,
                _ => sys::exit(65),
            }
        });
        match words[0] & 0xff {
            BEGIN => {
                (self.step, self.on_failure) = (a, b as usize);
                self.report([ABOUT_TO_TRY, a, 0, 0]);
            }
            operation @ (CALL | START_CALL) => {
                const NOT_YET: [i64; 2] = [-11, -115];
                let result = sys::call(b, arguments);
                self.registers[a as usize] = result as u64;
                return self.check(b, if operation == START_CALL && NOT_YET.contains(&result) { 0 } else { result });
            }
            TRY_CALL => self.registers[a as usize] = sys::call(b, arguments) as u64,
            TRY_CALL_I386 => self.registers[a as usize] = sys::call_i386(b, arguments) as u64,
            REPORT => self.report([a, b, arguments[0], arguments[1]]),
            DUMP => return self.check(sys::nr::READ, sys::dump(a)),
            SHOW => sys::show(a, b),
            STORE => store(a, b),
            SPELL => store(a, u64::from_ne_bytes(core::array::from_fn(|at| b'a' + (b >> (4 * at) & 15) as u8))),
            LOAD => self.registers[a as usize] = load(b),
            SET => self.registers[a as usize] = b,
            JUMP_IF => return (a != 0).then_some(b as usize),
            REPEAT => {
                let count = &mut self.registers[a as usize];
                *count = count.saturating_sub(1);
                return (*count > 0).then_some(b as usize);
            }
            TOUCH => (a..a + b).step_by(4096).for_each(|page| store(core::hint::black_box(page), page | 1)),
            WALK => return self.check(sys::nr::GETDENTS, walk::print_decoys(text(a), b != 0)),
            SURVEY => {
                // SAFETY: the table is among the program's constants, which are aligned and are not written meanwhile.
                let own_paths = unsafe { core::slice::from_raw_parts(a as *const u32, b as usize) };
                search::survey(self.frames, self.environment, own_paths);
            }
            REQUIRE => return self.check(u64::MAX, if load(a) & b == 0 { -1 } else { 0 }),
            FORBID => return self.check(u64::MAX, if load(a) & b == 0 { 0 } else { -1 }),
            REQUIRE_CGROUP => return self.check(u64::MAX, if (a..a + b).any(starts_a_name) { 0 } else { -1 }),
            REQUIRE_OTHER => return self.check(u64::MAX, if load(a) == b { -1 } else { 0 }),
            SPIN => return self.check(sys::nr::CLOCK_GETTIME, spin(a)),
            QUIET => self.quiet = true,
            _ => sys::exit(65),
        }
        None
    }
}

fn spin(milliseconds: u64) -> i64 {
    const PROCESS_CPU_CLOCK: u64 = 2;
    let mut time = [0u64; 2];
    loop {
        let result = sys::call(sys::nr::CLOCK_GETTIME, [PROCESS_CPU_CLOCK, time.as_mut_ptr() as u64, 0, 0, 0, 0]);
        if result < 0 || time[0] * 1000 + time[1] / 1_000_000 >= milliseconds {
            return result;
        }
        (0..1_000_000).for_each(|round| _ = core::hint::black_box(round));
    }
}
