//! From init to a call's first process: its cgroup, root, user, limits, Landlock rules and filter.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::root::{PATH, ROOT};
use crate::sys::{self, Call, SIGCHLD, during};
use crate::wire::{Launch, USER};

pub fn landlock_abi() -> Option<u64> {
    sys::call(Call::LandlockCreate, &[&0, &0, &1]).ok().map(|abi| abi as u64)
}

/// All of the image may be read and run, and only these paths written.
fn ruleset(abi: u64, writable: &[PathBuf]) -> io::Result<File> {
    const READ: u64 = 0b1101;
    const ON_FILES: u64 = 0b1100_0000_0000_0111;
    const O_PATH: i32 = 0o10_000_000;
    #[repr(C, packed)]
    struct Rule(u64, i32);
    // Versions 2, 3 and 5 each brought one more right.
    let all: u64 = (1 << (13 + [2, 3, 5].into_iter().filter(|since| abi >= *since).count())) - 1;
    let ruleset = sys::open(Call::LandlockCreate, &[&&all, &8, &0])?;
    for (path, rights) in writable.iter().map(|path| (&**path, all)).chain([(Path::new(ROOT), READ)]) {
        // A tree that the host lacks was not mounted.
        let Ok(file) = File::options().read(true).custom_flags(O_PATH).open(path) else { continue };
        let rule = Rule(if file.metadata()?.is_dir() { rights } else { rights & ON_FILES }, sys::fd(&file) as i32);
        sys::call(Call::LandlockAdd, &[&sys::fd(&ruleset), &1, &&rule, &0])?;
    }
    Ok(ruleset)
}

/// Memory in which a child leaves word for init, since past its filter it may make no system call.
#[repr(C)]
pub struct Note {
    listener: AtomicUsize,
    exec_errno: AtomicUsize,
    setup_errno: AtomicUsize,
}

impl Note {
    pub fn shared() -> io::Result<&'static Self> {
        // Readable and writable; shared and anonymous.
        let page = sys::call(Call::Mmap, &[&0, &4096, &3, &0x21, &usize::MAX, &0])?;
        // SAFETY: the page is zeroed, aligned, and never unmapped.
        Ok(unsafe { &*std::ptr::with_exposed_provenance(page) })
    }
}

pub struct Started {
    pub pid: usize,
    /// Where the filter tells of what it refuses.
    pub listener: Option<File>,
    /// Why the program did not start, if it did not.
    pub errno: Option<u64>,
}

/// The call gets init's own descriptors 0, 1 and 2.
pub fn start(launch: &Launch, writable: &[PathBuf], cgroup: Option<&File>, note: &Note) -> io::Result<Started> {
    // The child shares our descriptors until its exec, so the listener that it makes is ours, and we wait until then.
    const FILES_AND_VFORK: usize = 0x400 | 0x4000;
    let ruleset = during(landlock_abi().map(|abi| ruleset(abi, writable)).transpose(), "make the Landlock rules")?;
    let pid = sys::call(Call::Clone, &[&(FILES_AND_VFORK | SIGCHLD)])?;
    if pid == 0 {
        let errno = |error: io::Error| error.raw_os_error().unwrap_or(22) as usize;
        match confine(launch, ruleset.as_ref(), cgroup).and_then(|()| exec(launch, note)) {
            Ok(error) => note.exec_errno.store(errno(error), SeqCst),
            Err(error) => note.setup_errno.store(errno(error), SeqCst),
        }
        loop {
            _ = sys::call(Call::ExitGroup, &[&127, &0, &0, &0, &0, &(launch.pass as usize)]);
        }
    }
    let take = |value: &AtomicUsize| Some(value.swap(0, SeqCst)).filter(|value| *value != 0);
    let (listener, errno) = (take(&note.listener).map(sys::own), take(&note.exec_errno).map(|errno| errno as u64));
    match take(&note.setup_errno) {
        Some(errno) => during(Err(io::Error::from_raw_os_error(errno as i32)), "confine the call"),
        None => Ok(Started { pid, listener, errno }),
    }
}

fn confine(launch: &Launch, ruleset: Option<&File>, cgroup: Option<&File>) -> io::Result<()> {
    const SIGPIPE: usize = 13;
    const NO_NEW_PRIVS: usize = 38;
    cgroup.map_or(Ok(()), |mut procs| procs.write_all(b"0"))?;
    sys::call(Call::Setsid, &[])?;
    std::os::unix::fs::chroot(ROOT)?;
    std::env::set_current_dir(sys::path(&launch.cwd))?;
    for (resource, value) in &launch.rlimits {
        sys::call(Call::Setrlimit, &[&(*resource as usize), &&[*value; 2]])?;
    }
    sys::call(Call::Setgroups, &[])?;
    sys::call(Call::Setgid, &[&(USER as usize)])?;
    sys::call(Call::Setuid, &[&(USER as usize)])?;
    sys::call(Call::Prctl, &[&NO_NEW_PRIVS, &1])?;
    ruleset.map(|ruleset| sys::call(Call::LandlockRestrict, &[&sys::fd(ruleset)])).transpose()?;
    sys::call(Call::Sigaction, &[&SIGPIPE, &&[0u64; 4], &0, &8])?;
    sys::block_signals(0)
}

/// The result is why the exec failed.
fn exec(launch: &Launch, note: &Note) -> io::Result<io::Error> {
    const NEW_LISTENER: usize = 8;
    let name = launch.argv.first().ok_or(io::ErrorKind::InvalidInput)?;
    let search = launch.env.iter().find_map(|pair| pair.strip_prefix(b"PATH=")).unwrap_or(PATH.as_bytes());
    let mut found = search.split(|byte| *byte == b':').map(|folder| sys::path(folder).join(sys::path(name)));
    let path = if name.contains(&b'/') { Some(sys::path(name).into()) } else { found.find(|path| path.is_file()) };
    // Leaked, since freeing them could take a system call.
    let path = Box::leak(sys::text(path.unwrap_or_default())?.into_boxed_c_str());
    let list = |words: &[Vec<u8>]| {
        let words = words.iter().map(|word| Ok(CString::new(&**word)?.into_raw().expose_provenance()));
        words.chain([Ok(0)]).collect::<io::Result<Vec<usize>>>().map(|list| &*list.leak())
    };
    let (argv, env) = (list(&launch.argv)?, list(&launch.env)?);
    if !launch.filter.is_empty() {
        let program = [launch.filter.len() / 8, launch.filter.as_ptr().expose_provenance()];
        note.listener.store(sys::call(Call::Seccomp, &[&1, &NEW_LISTENER, &&program])?, SeqCst);
    }
    let tried = sys::call(Call::Execve, &[&&*path, &argv, &env, &0, &0, &(launch.pass as usize)]);
    Ok(tried.err().unwrap_or(io::ErrorKind::Other.into()))
}
