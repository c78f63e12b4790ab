//! Forking, identity, descriptors, waiting and exec. All of it assumes a process with one thread.

use std::ffi::{CString, OsString, c_char};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, mem, ptr};

use rustix::process::{DumpableBehavior, Pid, Signal};
use rustix::thread::{CapabilitySet, CapabilitySets};
use sandrill_api::Status;

use super::{During, checked};

/// Runs `child` in a fork with these new namespaces. Its result is the fork's exit status.
///
/// # Safety
/// The process must have one thread, and `namespaces` must hold only `CLONE_NEW*` flags.
pub unsafe fn fork(namespaces: i32, child: impl FnOnce() -> i32) -> io::Result<Pid> {
    let flags = u64::from((namespaces | libc::SIGCHLD) as u32);
    // SAFETY: with no stack and no sharing flags this is a fork, and a process with one thread holds no lock.
    let pid = checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) })?;
    match Pid::from_raw(pid as i32) {
        Some(pid) => Ok(pid),
        // A panic must not unwind into the parent's copy of the stack.
        None => exit(std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).unwrap_or(70)),
    }
}

/// Runs `work` in new namespaces, in a process that shares our memory and descriptors. This thread waits meanwhile.
///
/// # Safety
/// `work` may not allocate, take a lock or panic, and `namespaces` must hold only `CLONE_NEW*` flags.
pub(crate) unsafe fn borrow_namespaces(namespaces: i32, mut work: &mut dyn FnMut()) -> io::Result<()> {
    extern "C" fn run(work: *mut libc::c_void) -> i32 {
        // SAFETY: it points at the argument above, whose owner is suspended.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() };
        0
    }
    let mut stack = Vec::<u128>::with_capacity(4096);
    let (top, shared) = (stack.as_mut_ptr().wrapping_add(4096), libc::CLONE_VM | libc::CLONE_FILES | libc::CLONE_VFORK);
    // SAFETY: the stack and the work outlive the child, since `CLONE_VFORK` suspends this thread.
    let pid = checked(unsafe { libc::clone(run, top.cast(), shared | namespaces, (&raw mut work).cast()) })?;
    // SAFETY: no memory is passed.
    unsafe { libc::waitpid(pid as i32, ptr::null_mut(), libc::__WALL) };
    Ok(())
}

pub fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

pub fn unshare(namespaces: i32) -> io::Result<()> {
    // SAFETY: only namespaces are named, so the descriptor table stays as it is.
    checked(unsafe { libc::unshare(namespaces & !libc::CLONE_FILES) }).map(drop)
}

/// Gives a process in a new user namespace one user and one group, each as `(inside, outside)`.
pub fn map_ids(process: &str, uid: (u32, u32), gid: (u32, u32)) -> io::Result<()> {
    let write =
        |file: &str, text: String| fs::write(format!("/proc/{process}/{file}"), text).during(format!("write {file}"));
    write("setgroups", "deny".into())?;
    write("uid_map", format!("{} {} 1", uid.0, uid.1))?;
    write("gid_map", format!("{} {} 1", gid.0, gid.1))
}

/// A user namespace with no process in it, and one user and one group, each as `(inside, outside)`.
pub(crate) fn user_namespace(uid: (u32, u32), gid: (u32, u32)) -> io::Result<fs::File> {
    let idle = || die_with_parent().map(|()| rustix::event::pause()).map_or(1, |()| 0);
    // SAFETY: the child only makes system calls, so it needs no lock that another thread may have held.
    let pid = unsafe { fork(libc::CLONE_NEWUSER, idle) }?;
    let name = pid.as_raw_nonzero().to_string();
    let namespace = map_ids(&name, uid, gid).and_then(|()| fs::File::open(format!("/proc/{name}/ns/user")));
    rustix::process::kill_process(pid, Signal::KILL)?;
    rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::empty())?;
    namespace
}

/// A process that is not dumpable cannot be inspected through `/proc`, but cannot write its own id maps either.
pub fn set_dumpable(dumpable: bool) -> io::Result<()> {
    let behaviour = if dumpable { DumpableBehavior::Dumpable } else { DumpableBehavior::NotDumpable };
    Ok(rustix::process::set_dumpable_behavior(behaviour)?)
}

/// Must come after the last change of user, which clears it.
pub fn die_with_parent() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// Keeps only these capabilities, through an exec too.
pub fn limit_capabilities(keep: u64) -> io::Result<()> {
    limit_capabilities_at_exec(keep)?;
    let held = rustix::thread::capabilities(None)?;
    let kept = held.permitted & CapabilitySet::from_bits_retain(keep);
    rustix::thread::set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable: kept })?;
    for bit in (0..64).filter(|bit| kept.bits() >> bit & 1 == 1) {
        rustix::thread::configure_capability_in_ambient_set(CapabilitySet::from_bits_retain(1 << bit), true)?;
    }
    Ok(())
}

/// Lowers only the bounding set, so this process keeps what it holds until it execs.
pub fn limit_capabilities_at_exec(keep: u64) -> io::Result<()> {
    let held = rustix::thread::capabilities(None)?;
    if held.effective.contains(CapabilitySet::SETPCAP) {
        for bit in (0..64).filter(|bit| keep >> bit & 1 == 0) {
            match rustix::thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)) {
                Err(rustix::io::Errno::INVAL) => break,
                dropped => dropped?,
            }
        }
    }
    Ok(())
}

/// Closes every descriptor from `first` up but these.
///
/// # Safety
/// Nothing that owns a closed descriptor may be dropped afterwards, as in a fork that ends in an exec or [`exit`].
pub unsafe fn close_others(first: u32, keep: &[BorrowedFd]) -> io::Result<()> {
    let mut keep: Vec<u32> = keep.iter().map(|fd| fd.as_raw_fd() as u32).filter(|fd| *fd >= first).collect();
    keep.sort_unstable();
    let mut from = first;
    for fd in keep.into_iter().chain([u32::MAX]) {
        if from < fd {
            // SAFETY: the caller drops no owner of these descriptors.
            checked(unsafe { libc::syscall(libc::SYS_close_range, from, fd - 1, 0) })?;
        }
        from = fd.saturating_add(1);
    }
    Ok(())
}

/// Makes `fds` the descriptors 0, 1, 2 and so on, and closes the rest. A copy of `keep` stays open until an exec.
///
/// # Safety
/// As for [`close_others`]. The owners of `fds` and `keep` must not be dropped either.
pub unsafe fn arrange(fds: &[OwnedFd], keep: BorrowedFd) -> io::Result<OwnedFd> {
    let above = |fd: BorrowedFd| rustix::io::fcntl_dupfd_cloexec(fd, fds.len() as i32);
    let keep = above(keep)?;
    let lifted: Vec<i32> =
        fds.iter().map(|fd| above(fd.as_fd()).map(IntoRawFd::into_raw_fd)).collect::<Result<_, _>>()?;
    for (to, from) in lifted.into_iter().enumerate() {
        // SAFETY: the caller drops no owner of the descriptor that this replaces.
        checked(unsafe { libc::dup2(from, to as i32) })?;
    }
    // SAFETY: the caller drops no owner of the other descriptors, and the lifted copies have none.
    unsafe { close_others(fds.len() as u32, &[keep.as_fd()]) }?;
    Ok(above(keep.as_fd())?)
}

fn set_mask(signals: u64) {
    // SAFETY: the pointer is to a whole kernel signal set.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const signals, 0usize, 8usize) };
}

/// Undoes what this process and its ancestors ignored or blocked, then blocks `blocked`.
pub fn reset_signals(blocked: u64) {
    for signal in 1..32 {
        // SAFETY: the default action needs no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    set_mask(blocked);
}

/// Lets a fork wait for its parent's word without a descriptor. It must be made before the fork.
pub struct Hold(());

impl Hold {
    const SIGNAL: u64 = 1 << (libc::SIGUSR1 - 1);

    #[expect(clippy::new_without_default, reason = "it blocks a signal")]
    pub fn new() -> Self {
        // SAFETY: the pointer is to a whole kernel signal set.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_BLOCK, &Self::SIGNAL, 0usize, 8usize) };
        Self(())
    }

    /// In the fork.
    pub fn wait(self) {
        // SAFETY: the pointer is to a whole kernel signal set.
        while unsafe { libc::syscall(libc::SYS_rt_sigtimedwait, &Self::SIGNAL, 0usize, 0usize, 8usize) } < 0 {}
    }

    /// In the parent, which must not have reaped the fork.
    pub fn release(fork: Pid) -> io::Result<()> {
        Ok(rustix::process::kill_process(fork, Signal::USR1)?)
    }
}

/// Readable when a child has ended.
pub struct Children(OwnedFd);

impl Children {
    pub fn watch() -> io::Result<Self> {
        let child: u64 = 1 << (libc::SIGCHLD - 1);
        // SAFETY: the default action needs no handler. If it were ignored, no status would be kept.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        set_mask(child);
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the pointer is to a whole kernel signal set.
        let fd = checked(unsafe { libc::syscall(libc::SYS_signalfd4, -1, &raw const child, 8usize, flags) })?;
        // SAFETY: the descriptor is new.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }

    /// The children that have ended.
    pub fn reap(&self) -> Vec<(Pid, Status)> {
        _ = rustix::io::read(&self.0, &mut [0; 128]);
        std::iter::from_fn(|| wait(libc::WNOHANG)).collect()
    }
}

impl AsFd for Children {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Waits for any child. There is no result if there is none to wait for.
pub fn wait(flags: i32) -> Option<(Pid, Status)> {
    // SAFETY: all zeroes is a valid `rusage`.
    let (mut raw, mut usage) = (0, unsafe { mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to locals.
    let pid = unsafe { libc::wait4(-1, &raw mut raw, flags | libc::__WALL, &raw mut usage) };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let cpu_time = time(usage.ru_utime) + time(usage.ru_stime);
    Some((Pid::from_raw(pid.max(0))?, Status { raw, cpu_time, peak_memory: usage.ru_maxrss as u64 * 1024 }))
}

/// Kills and reaps everything else in the pid namespace of which this process is the init.
pub fn end_namespace() -> Vec<(Pid, Status)> {
    assert!(rustix::process::getpid().is_init(), "only a namespace's init may signal every process");
    // SAFETY: no memory is passed, and the check above confines the signal to our own namespace.
    unsafe { libc::kill(-1, libc::SIGKILL) };
    std::iter::from_fn(|| wait(0)).collect()
}

/// Looks a program up as a shell would.
pub fn find_program(name: &Path, search: &std::ffi::OsStr) -> Option<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        return Some(name.into());
    }
    let runs = |path: &PathBuf| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    std::env::split_paths(search).map(|folder| folder.join(name)).find(runs)
}

/// An exec with everything allocated, so that it can follow the loading of a filter.
pub struct Exec {
    path: CString,
    program: Option<OwnedFd>,
    _strings: [Vec<CString>; 2],
    pointers: [Vec<*const c_char>; 2],
}

impl Exec {
    /// It is empty if the program is not found.
    pub fn path_of(argv: &[OsString], env: &[(OsString, OsString)]) -> io::Result<PathBuf> {
        let search = env
            .iter()
            .rfind(|(name, _)| name == "PATH")
            .map_or(sandrill_api::DEFAULT_PATH.as_ref(), |(_, path)| &**path);
        let name = Path::new(argv.first().ok_or(io::ErrorKind::InvalidInput)?);
        Ok(find_program(name, search).unwrap_or_default())
    }

    pub fn new(argv: &[OsString], env: &[(OsString, OsString)]) -> io::Result<Self> {
        let path = Self::path_of(argv, env)?;
        let argv: Result<Vec<CString>, _> = argv.iter().map(|word| CString::new(word.as_bytes())).collect();
        let pair =
            |(name, value): &(OsString, OsString)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat());
        let strings = [argv?, env.iter().map(pair).collect::<Result<_, _>>()?];
        let pointers =
            strings.each_ref().map(|list| list.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect());
        Ok(Self { path: CString::new(path.as_os_str().as_bytes())?, program: None, _strings: strings, pointers })
    }

    /// Takes the first word for a path, as `execv` does.
    pub fn without_search(&mut self, by_descriptor: bool) {
        use rustix::fs::{Mode, OFlags};
        self.path = self._strings[0][0].clone();
        let open = || rustix::fs::open(&*self.path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok();
        self.program = by_descriptor.then(open).flatten();
    }

    /// As [`Self::run`], with another program and other arguments.
    ///
    /// # Safety
    /// `path` is a C string, and `argv` a list of them that ends in null.
    pub unsafe fn run_as(&self, path: *const c_char, argv: *const *const c_char, pass: u64) -> i32 {
        // SAFETY: the caller answers for two of them, and the environment ends in null and points into `_strings`.
        unsafe { libc::syscall(libc::SYS_execve, path, argv, self.pointers[1].as_ptr(), 0usize, 0usize, pass) };
        io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL)
    }

    /// Returns only an errno. `pass` goes in the unused sixth argument, where a filter can look for it.
    pub fn run(&self, pass: u64) -> i32 {
        let [argv, env] = self.pointers.each_ref().map(|list| list.as_ptr());
        match self.program.as_ref().map(AsRawFd::as_raw_fd) {
            // SAFETY: both lists end in null and point into `_strings`.
            None => unsafe { libc::syscall(libc::SYS_execve, self.path.as_ptr(), argv, env, 0usize, 0usize, pass) },
            // SAFETY: as above.
            Some(fd) => unsafe {
                libc::syscall(libc::SYS_execveat, fd, c"".as_ptr(), argv, env, libc::AT_EMPTY_PATH, pass)
            },
        };
        io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL)
    }
}
