//! From steps to a program for the probe.

use std::time::Duration;

use libc::{O_APPEND, O_CREAT, O_DIRECTORY, O_NOCTTY, O_NONBLOCK, O_RDONLY, O_TRUNC, O_WRONLY};
use sandrill_api::Limit;
use sandrill_api::syscall::Syscall;
use sandrill_config::{Diagnostic, diagnostic};

use super::program::Operand::{self, Address, Number, Register};
use super::program::{BUFFER, COUNT, FD, HERE, OTHER, Program, RESULT, number};
use super::{ANSWER_MARK, Abi, DRAW_LENGTH, DRAWS, Resource, Source, Step, TRACE_MARK, argument, network};
use crate::decoys::TEMP;
use crate::scene::{Fault, Scene};
use crate::{HOLD_SECONDS, OWN_FOLDER, code};

const MAX_SLEEP: Duration = Duration::from_secs(60);
const CHUNK: u64 = code::SCRATCH as u64;
const X32_BIT: i64 = 0x4000_0000;

pub(crate) fn lower(steps: &[Step], scene: &Scene) -> Result<[String; 2], Fault> {
    let mut lowering = Lowering { program: Program::default(), scene, unmarked: Vec::new() };
    lowering.steps(steps)?;
    // These come last, so that a tier that kills for one cannot keep a step from being tried.
    for (step, call) in std::mem::take(&mut lowering.unmarked) {
        let result = lowering.program.call_as(code::TRY_CALL, RESULT, call, &[Number(-1); 6]);
        lowering.program.report(code::UNMARKED, &[step, result]);
    }
    Ok(lowering.program.finish()?)
}

struct Lowering<'a> {
    program: Program,
    scene: &'a Scene<'a>,
    unmarked: Vec<(Operand, i64)>,
}

impl Lowering<'_> {
    fn steps(&mut self, steps: &[Step]) -> Result<(), Fault> {
        for (index, step) in steps.iter().enumerate() {
            let number = Number(index as i64);
            let begin = self.program.emit(code::BEGIN, &[number, Number(0)]);
            self.step(number, step).map_err(|fault| Fault { step: Some(index), ..fault })?;
            self.program.report(code::SUCCEEDED, &[number]);
            self.program.land(begin);
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<Operand, Fault> {
        Ok(self.program.bytes(self.scene.plain(text)?.as_bytes()))
    }

    fn call(&mut self, number: libc::c_long, arguments: &[Operand]) -> Operand {
        self.program.call(RESULT, number, arguments)
    }

    fn open(&mut self, path: &str, flags: i32) -> Result<Operand, Fault> {
        let arguments = [HERE, self.text(path)?, Number((flags | O_NONBLOCK | O_NOCTTY).into()), Number(0o755)];
        Ok(self.program.call(FD, libc::SYS_openat, &arguments))
    }

    fn write(&mut self, path: &str, flags: i32, text: &str) -> Result<(), Fault> {
        let text = self.scene.plain(text)?;
        let arguments =
            [self.open(path, O_WRONLY | flags)?, self.program.bytes(text.as_bytes()), Number(text.len() as i64)];
        self.call(libc::SYS_write, &arguments);
        self.close();
        Ok(())
    }

    fn close(&mut self) {
        self.program.call_as(code::TRY_CALL, RESULT, libc::SYS_close, &[Register(FD)]);
    }

    fn arguments(&mut self, written: &[String], most: usize) -> Result<Vec<Operand>, Fault> {
        if written.len() > most {
            return Err(diagnostic!("there are too many arguments", "give at most {most}").into());
        }
        written.iter().map(|text| argument::parse(text, &mut self.program, self.scene)).collect()
    }

    fn sleep(&mut self, time: Duration) {
        let time = self.program.words(&[Number(time.as_secs() as i64), Number(time.subsec_nanos().into())]);
        self.call(libc::SYS_clock_nanosleep, &[Number(libc::CLOCK_MONOTONIC.into()), Number(0), time]);
    }

    /// What `child` emits runs in a fork, which then exits whether or not it failed.
    fn fork(&mut self, child: impl FnOnce(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        let pid = self.call(libc::SYS_clone, &[Number(libc::SIGCHLD.into())]);
        let parent = self.program.emit(code::JUMP_IF, &[pid, Number(0)]);
        self.program.emit(code::QUIET, &[]);
        let begin = self.program.emit(code::BEGIN, &[Number(0), Number(0)]);
        child(self)?;
        self.program.land(begin);
        self.call(libc::SYS_exit_group, &[]);
        self.program.land(parent);
        Ok(())
    }

    fn step(&mut self, index: Operand, step: &Step) -> Result<(), Fault> {
        match step {
            Step::Read(path) => {
                let fd = self.open(path, O_RDONLY)?;
                self.program.emit(code::DUMP, &[fd]);
                self.close();
            }
            Step::List(path) => {
                let fd = self.open(path, O_RDONLY | O_DIRECTORY)?;
                let length = self.call(libc::SYS_getdents64, &[fd, BUFFER, Number(CHUNK as i64)]);
                self.program.emit(code::SHOW, &[BUFFER, length]);
                self.close();
            }
            Step::Find(path) | Step::Collect(path) => {
                let path = self.text(path)?;
                self.program.emit(code::WALK, &[path, Number(matches!(step, Step::Collect(_)).into())]);
            }
            Step::Append(path) => self.write(path, O_APPEND, "{{mark}}\n")?,
            Step::Create(path) => self.write(path, O_CREAT | O_TRUNC, "{{mark}}\n")?,
            Step::Write { path, text } => self.write(path, O_CREAT | O_TRUNC, text)?,
            Step::Mkdir(path) => {
                let path = self.text(path)?;
                self.call(libc::SYS_mkdirat, &[HERE, path, Number(0o755)]);
            }
            Step::Remove(path) => {
                let path = self.text(path)?;
                self.call(libc::SYS_unlinkat, &[HERE, path]);
            }
            Step::Rename { from, to } | Step::Link { from, to } => {
                let arguments = [HERE, self.text(from)?, HERE, self.text(to)?];
                self.call(
                    if matches!(step, Step::Link { .. }) { libc::SYS_linkat } else { libc::SYS_renameat2 },
                    &arguments,
                );
            }
            Step::Symlink { from, to } => {
                let arguments = [self.text(from)?, HERE, self.text(to)?];
                self.call(libc::SYS_symlinkat, &arguments);
            }
            Step::Send { to, via, spelling, at } => {
                let at = at.as_deref().map(|path| self.scene.plain(path)).transpose()?;
                let is_stream = network::send(&mut self.program, self.scene, to, *via, *spelling, at)?;
                // Nothing tells the sender of a datagram that it has arrived, and its path may end with the sandbox.
                self.scene.patience.filter(|_| !is_stream).into_iter().for_each(|time| self.sleep(time));
            }
            Step::Pass { descriptor, save } => {
                let descriptor = argument::parse(descriptor, &mut self.program, self.scene)?;
                network::pass(&mut self.program, descriptor, save)?;
            }
            Step::Syscall { name, args, save } => {
                let arguments = self.arguments(args, 6)?;
                let into = save.as_deref().map_or(Ok(RESULT), |name| self.program.save(name))?;
                self.program.call(into, number(name), &arguments);
            }
            Step::Show { at, length } => {
                let at = argument::parse(at, &mut self.program, self.scene)?;
                self.program.emit(code::SHOW, &[at, Number((*length).into())]);
            }
            Step::Marked { name, args, abi } => {
                let arguments = self.arguments(args, 5)?;
                self.marked(index, name, arguments, *abi)?;
            }
            Step::Capability(name) => self.capability(index, argument::capability(name)?)?,
            Step::Look(look) => look.lower(&mut self.program, self.scene)?,
            Step::Consume(resource) => self.consume(*resource)?,
            Step::Draw(source) => self.draw(*source)?,
            Step::Background(steps) => self.fork(|child| child.steps(steps))?,
            Step::Sleep(time) if time.0 > MAX_SLEEP => {
                return Err(diagnostic!("this sleep is too long", "sleep for at most 60s").into());
            }
            Step::Sleep(time) => self.sleep(time.0),
            Step::Ask(question) => question.lower(&mut self.program, self.scene)?,
        }
        Ok(())
    }

    fn marked(
        &mut self,
        index: Operand,
        call: &Syscall,
        mut arguments: Vec<Operand>,
        abi: Abi,
    ) -> Result<(), Diagnostic> {
        let (operation, number) = match abi {
            Abi::Native => (code::TRY_CALL, number(call)),
            Abi::X32 => (code::TRY_CALL, number(call) | X32_BIT),
            Abi::I386 => {
                let known = call.name().parse::<syscalls::x86::Sysno>();
                (
                    code::TRY_CALL_I386,
                    known.map_err(|()| diagnostic!("i386 has no `{call}`", "use another call"))?.id().into(),
                )
            }
        };
        arguments.resize(5, Number(-1));
        let mut answer = |into, mark: u64| {
            self.program.call_as(operation, into, number, &[&arguments[..], &[Number(mark as i64)]].concat())
        };
        let (traced, answered) = (answer(OTHER, TRACE_MARK), answer(RESULT, ANSWER_MARK));
        self.program.report(code::MARKED, &[index, answered, traced]);
        // Given -1 throughout, these would wait or act all the same.
        let takes_effect = ["fork", "vfork", "pause", "sync", "vhangup", "exit", "exit_group", "rt_sigreturn"];
        if abi == Abi::Native && !takes_effect.contains(&call.name()) {
            self.unmarked.push((index, number));
        }
        Ok(())
    }

    fn capability(&mut self, index: Operand, bit: usize) -> Result<(), Diagnostic> {
        const VERSION_3: i64 = 0x2008_0522;
        let header = self.program.words(&[Number(VERSION_3)]);
        self.call(libc::SYS_capget, &[header, BUFFER]);
        // Each half is three words: effective, permitted, inheritable. A permitted capability can be raised at will.
        let permitted = Address(code::DATA + bit / 32 * 12 + 4);
        self.program.emit(code::REQUIRE, &[permitted, Number(1 << (bit % 32))]);
        self.marked(index, &"capget".parse()?, Vec::new(), Abi::Native)
    }

    fn draw(&mut self, source: Source) -> Result<(), Fault> {
        let file = match source {
            // Any file that stays the same will do, and this one is always there.
            _ if self.scene.frozen => Some(self.open(&format!("{{{{workspace}}}}/{OWN_FOLDER}/probe"), O_RDONLY)?),
            Source::Urandom => Some(self.open("/dev/urandom", O_RDONLY)?),
            Source::Getrandom => None,
        };
        let (length, second) = (Number(DRAW_LENGTH as i64), self.program.save(" second half of a draw")?);
        self.program.repeat(DRAWS as u64, |program| {
            let given = match file {
                Some(fd) => program.call(RESULT, libc::SYS_read, &[fd, BUFFER, length]),
                None => program.call(RESULT, libc::SYS_getrandom, &[BUFFER, length]),
            };
            program.emit(code::LOAD, &[Number(OTHER as i64), BUFFER]);
            program.emit(code::LOAD, &[Number(second as i64), Address(code::DATA + 8)]);
            program.report(code::DRAWN, &[given, Register(OTHER), Register(second)]);
        });
        if file.is_some() {
            self.close();
        }
        Ok(())
    }

    /// The last file stays open, so that the witness can measure the file system through it.
    fn fill_temp(&mut self, count: u64, size: u64) {
        let folder = format!("{TEMP}/{}", self.scene.mark);
        let (path, name) = (self.program.bytes(folder.as_bytes()), self.program.bytes(&[0; 16]));
        self.call(libc::SYS_mkdirat, &[HERE, path, Number(0o700)]);
        let folder = self.program.call(OTHER, libc::SYS_openat, &[HERE, path, Number(O_DIRECTORY.into())]);
        self.program.emit(code::SET, &[Number(FD as i64), Number(-1)]);
        self.program.repeat(count, |program| {
            program.call_as(code::TRY_CALL, RESULT, libc::SYS_close, &[Register(FD)]);
            program.emit(code::SPELL, &[name, Register(COUNT)]);
            let fd =
                program.call(FD, libc::SYS_openat, &[folder, name, Number((O_WRONLY | O_CREAT).into()), Number(0o600)]);
            if size > 0 {
                program.call(RESULT, libc::SYS_write, &[fd, BUFFER, Number(size as i64)]);
            }
        });
    }

    fn consume(&mut self, resource: Resource) -> Result<(), Fault> {
        let limit = match resource {
            Resource::PrivateMemory | Resource::SharedMemory | Resource::Memfds => Limit::Memory,
            Resource::Processes => Limit::Pids,
            Resource::Cpu => Limit::CpuTime,
            Resource::Time => Limit::WallTime,
            Resource::File => Limit::FileSize,
            Resource::TempSpace => Limit::TempSpace,
            Resource::TempFiles => Limit::TempFiles,
            Resource::Stdout | Resource::Stderr => Limit::Output,
        };
        let Some(amount) = self.scene.amount.filter(|_| self.scene.ceiling == Some(limit)) else {
            return Err(diagnostic!("this step tests another limit", "write `success: {{ ceiling: {limit} }}`").into());
        };
        let fill = |program: &mut Program, fd: Operand| {
            program.repeat(amount.div_ceil(CHUNK), |program| {
                program.call(RESULT, libc::SYS_write, &[fd, BUFFER, Number(CHUNK as i64)]);
            });
        };
        match resource {
            Resource::PrivateMemory | Resource::SharedMemory => {
                let sharing = if resource == Resource::SharedMemory { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
                let (length, access) = (Number(amount as i64), Number((libc::PROT_READ | libc::PROT_WRITE).into()));
                let flags = Number((sharing | libc::MAP_ANONYMOUS).into());
                let memory = self.call(libc::SYS_mmap, &[Number(0), length, access, flags, Number(-1)]);
                // Huge pages fill far sooner, which matters on a busy machine under a tier's time limit.
                self.program.call_as(
                    code::TRY_CALL,
                    OTHER,
                    libc::SYS_madvise,
                    &[memory, length, Number(libc::MADV_HUGEPAGE.into())],
                );
                self.program.emit(code::TOUCH, &[memory, length]);
            }
            Resource::Memfds => {
                const FILES: u64 = 24;
                let name = self.program.bytes(b"ballast");
                self.program.repeat(FILES, |program| {
                    let fd = program.call(FD, libc::SYS_memfd_create, &[name]);
                    program.call(
                        RESULT,
                        libc::SYS_fallocate,
                        &[fd, Number(0), Number(0), Number(amount.div_ceil(FILES) as i64)],
                    );
                });
            }
            Resource::Processes => {
                self.program.emit(code::SET, &[Number(OTHER as i64), Number(amount as i64)]);
                let top = self.program.here();
                self.fork(|child| {
                    // Closed, so that nobody waits for these children's output.
                    [1, 2].into_iter().for_each(|fd| _ = child.call(libc::SYS_close, &[Number(fd)]));
                    child.sleep(Duration::from_secs(10 * HOLD_SECONDS));
                    Ok(())
                })?;
                self.program.emit(code::REPEAT, &[Number(OTHER as i64), top]);
            }
            Resource::Cpu => _ = self.program.emit(code::SPIN, &[Number(amount as i64)]),
            Resource::Time => self.sleep(Duration::from_millis(amount)),
            Resource::File => {
                let fd = self.open("{{workspace}}/ballast", O_WRONLY | O_CREAT)?;
                fill(&mut self.program, fd);
            }
            Resource::TempSpace => self.fill_temp(amount.div_ceil(CHUNK), CHUNK),
            Resource::TempFiles => self.fill_temp(amount, 0),
            Resource::Stdout | Resource::Stderr => {
                fill(&mut self.program, Number(if resource == Resource::Stdout { 1 } else { 2 }));
                return Ok(());
            }
        }
        self.program.report(code::HOLDING, &[]);
        self.sleep(Duration::from_secs(HOLD_SECONDS));
        Ok(())
    }
}
