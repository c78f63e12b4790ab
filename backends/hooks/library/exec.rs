//! `subprocess.run`: the C library's ways to start a program. Each goes to the kernel by itself, so each is guarded.

use core::arch::naked_asm;
use core::ffi::c_int;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::agreed::{ASK, DIRECTORY, PATH, REAL_PATH, WORD};
use crate::ask::Question;
use crate::{Text, bytes, concatenate, decimal, fail, fail_with_null, guard, peek, variable};

/// C strings, and then null.
type List = *const Text;

const PATH_MAX: usize = 4096;
const EXECUTABLE: c_int = 1;
/// ENOENT, ENOTDIR and EACCES.
const ABSENT: [c_int; 3] = [2, 20, crate::EACCES];

unsafe extern "C" {
    fn access(path: Text, mode: c_int) -> c_int;
    fn getcwd(room: *mut u8, length: usize) -> Text;
    fn realpath(path: Text, room: *mut u8) -> Text;
    safe fn getpid() -> c_int;
}

fn words<'a>(list: List) -> impl Iterator<Item = &'a [u8]> {
    let pointers = (0..).take_while(move |_| !list.is_null()).map(move |index| peek(list.wrapping_add(index)));
    pointers.take_while(|word| !word.is_null()).map(bytes)
}

fn is_accessible(path: Text, mode: c_int) -> bool {
    // SAFETY: only the kernel reads the path.
    unsafe { access(path, mode) == 0 }
}

fn real_path(path: Text, room: &mut [u8; PATH_MAX]) -> &[u8] {
    // SAFETY: the path is a C string or null, and the room is as large as any path.
    bytes(unsafe { realpath(path, room.as_mut_ptr()) })
}

fn may_run(program: Text, argv: List) -> bool {
    let (mut question, mut room) = (Question::new(), [0; PATH_MAX]);
    question.field(ASK, b"subprocess.run");
    for word in words(argv) {
        question.field(WORD, word);
    }
    // SAFETY: a pointer and a length of one array.
    question.field(DIRECTORY, bytes(unsafe { getcwd(room.as_mut_ptr(), room.len()) }));
    question.field(PATH, bytes(program)).field(REAL_PATH, real_path(program, &mut room)).is_allowed()
}

fn hash<'a>(parts: impl Iterator<Item = &'a [u8]>) -> u64 {
    let all = parts.flat_map(|part| part.iter().chain(&[0]));
    all.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}

/// Whether an exec of this path is sure to fail by itself.
fn is_no_program(path: Text) -> bool {
    !is_accessible(path, EXECUTABLE) && ABSENT.contains(&crate::errno())
}

/// Shells and Python search `PATH` by trying each folder, and that is one act. So a file that is not there is left to
/// fail by itself, and a refusal stands when the same process tries the same file under another name.
fn may_exec(program: Text, argv: List) -> bool {
    static REFUSED_ACT: AtomicU64 = AtomicU64::new(0);
    static REFUSED_NAME: AtomicU64 = AtomicU64::new(0);
    if is_no_program(program) {
        return true;
    }
    let act = || {
        let (pid, mut room) = (getpid().to_ne_bytes(), [0; PATH_MAX]);
        hash([&pid, real_path(program, &mut room)].into_iter().chain(words(argv)))
    };
    let name = hash([bytes(program)].into_iter());
    if ![0, name].contains(&REFUSED_NAME.load(Relaxed)) && REFUSED_ACT.load(Relaxed) == act() {
        return false;
    }
    may_run(program, argv) || {
        REFUSED_ACT.store(act(), Relaxed);
        REFUSED_NAME.store(name, Relaxed);
        false
    }
}

/// For the functions that search `PATH` themselves.
fn may_find_and_run(name: Text, argv: List) -> bool {
    let mut room = [0; PATH_MAX];
    let mut in_folder = |folder: &[u8]| {
        let folder = if folder.is_empty() { b"." } else { folder };
        let is_folder = is_accessible(concatenate(&mut room, &[folder, b"/", bytes(name), b"/"])?, 0);
        concatenate(&mut room, &[folder, b"/", bytes(name)])
            .filter(|path| !is_folder && is_accessible(*path, EXECUTABLE))
    };
    let folders = variable(c"PATH").unwrap_or(b"/bin:/usr/bin").split(|byte| *byte == b':');
    let found = folders.take_while(|_| !bytes(name).contains(&b'/')).find_map(&mut in_folder);
    may_run(found.unwrap_or(name), argv)
}

fn may_find_and_exec(name: Text, argv: List) -> bool {
    if bytes(name).contains(&b'/') { may_exec(name, argv) } else { may_find_and_run(name, argv) }
}

fn may_exec_at(folder: c_int, path: Text, argv: List) -> bool {
    let (mut digits, mut room) = ([0; 10], [0; PATH_MAX]);
    let (Ok(folder), false) = (u32::try_from(folder), bytes(path).starts_with(b"/")) else {
        return may_exec(path, argv);
    };
    let slash: &[u8] = if bytes(path).is_empty() { b"" } else { b"/" };
    let whole = concatenate(&mut room, &[b"/proc/self/fd/", decimal(folder, &mut digits), slash, bytes(path)]);
    may_run(whole.unwrap_or(path), argv)
}

fn may_use_shell(command: Text) -> bool {
    command.is_null()
        || may_run(c"/bin/sh".as_ptr(), [c"sh".as_ptr(), c"-c".as_ptr(), command, core::ptr::null()].as_ptr())
}

guard! {
    execve(path: Text, argv: List, env: List) -> c_int, if may_exec(path, argv), else fail;
    execv(path: Text, argv: List) -> c_int, if may_exec(path, argv), else fail;
    execvp(name: Text, argv: List) -> c_int, if may_find_and_exec(name, argv), else fail;
    execvpe(name: Text, argv: List, env: List) -> c_int, if may_find_and_exec(name, argv), else fail;
    fexecve(fd: c_int, argv: List, env: List) -> c_int, if may_exec_at(fd, c"".as_ptr(), argv), else fail;
    execveat(fd: c_int, path: Text, argv: List, env: List, flags: c_int) -> c_int,
        if may_exec_at(fd, path, argv), else fail;
    posix_spawn(pid: usize, path: Text, actions: usize, settings: usize, argv: List, env: List) -> c_int,
        if may_run(path, argv), else c_int::from;
    posix_spawnp(pid: usize, name: Text, actions: usize, settings: usize, argv: List, env: List) -> c_int,
        if may_find_and_run(name, argv), else c_int::from;
    system(command: Text) -> c_int, if may_use_shell(command), else fail;
    popen(command: Text, mode: Text) -> usize, if may_use_shell(command), else fail_with_null;
}

extern "C" fn execve_with_environment_last(path: Text, argv: List) -> c_int {
    execve(path, argv, peek(argv.wrapping_add(words(argv).count() + 1)).cast())
}

/// Rust cannot define a variadic function. These put the words that came in registers just below those that came on
/// the stack, which makes one list of them all.
macro_rules! listed {
    ($($name:ident => $with_list:ident;)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            naked_asm!(
                "pop r11", "push r9", "push r8", "push rcx", "push rdx", "push rsi", "mov rsi, rsp", "push r11",
                "call {}@PLT",
                "pop r11", "add rsp, 40", "push r11", "ret",
                sym $with_list,
            );
            #[cfg(target_arch = "aarch64")]
            naked_asm!(
                "stp x6, x7, [sp, -16]!", "stp x4, x5, [sp, -16]!", "stp x2, x3, [sp, -16]!", "stp x30, x1, [sp, -16]!",
                "add x1, sp, 8",
                "bl {}",
                "ldr x30, [sp], 64", "ret",
                sym $with_list,
            );
        }
    )*};
}

listed! {
    execl => execv;
    execlp => execvp;
    execle => execve_with_environment_last;
}
