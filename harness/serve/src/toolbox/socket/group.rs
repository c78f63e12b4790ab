//! The servers of one socket, and the private folder beside it in which they meet.
//!
//! Each holds a shared lock on the file `members`. The one that serves also holds the lock on the file `active`, and
//! the standbys wait for that lock. The kernel frees both when a server dies, after its last write.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, OFlags};

const MEMBERS: &str = "members";
const ACTIVE: &str = "active";
const HANDOVER: &str = "handover";
const CALLS: &str = "calls";
/// The last server to leave removes the folder, so one that is joining may have to start again.
const MAX_TRIES: usize = 10;

/// This server's membership. The last member to be dropped removes the folder.
pub struct Group {
    path: PathBuf,
    folder: File,
    members: File,
}

/// The right to serve, until it is dropped.
pub struct ActiveLock {
    _file: File,
}

pub fn folder_of(socket: &Path) -> PathBuf {
    socket.with_added_extension("state")
}

/// A path through the open folder. It is short enough for a socket's address, and nobody can redirect it.
fn inside(folder: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into()
}

/// Any open file can be locked. This one cannot be read, so a read-only view of the folder is not enough to lock it.
fn open_lock(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o200).open(path)
}

fn make_folder(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}

fn is_linked(file: &File) -> bool {
    file.metadata().is_ok_and(|file| file.nlink() > 0)
}

impl Group {
    pub fn join(socket: &Path) -> io::Result<Self> {
        let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
        let mut tries = (0..MAX_TRIES).map(|_| Self::try_join(folder_of(socket)));
        tries.find(|joined| !joined.as_ref().is_err_and(is_gone)).unwrap_or(Err(rustix::io::Errno::NOENT.into()))
    }

    fn try_join(path: PathBuf) -> io::Result<Self> {
        make_folder(&path)?;
        let folder = File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(&path)?;
        let found = folder.metadata()?;
        if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o077 != 0 {
            return Err(io::Error::other("it must belong to this user and have mode 700"));
        }
        let members = open_lock(&inside(&folder, MEMBERS))?;
        members.lock_shared()?;
        if !is_linked(&members) {
            return Err(io::ErrorKind::NotFound.into());
        }
        make_folder(&inside(&folder, CALLS))?;
        Ok(Self { path, folder, members })
    }

    /// Where the active server hands the listening socket to standbys.
    pub fn handover_socket(&self) -> PathBuf {
        inside(&self.folder, HANDOVER)
    }

    /// The folder of the journal of open calls.
    pub fn calls_folder(&self) -> PathBuf {
        inside(&self.folder, CALLS)
    }

    /// Gives no lock while another server is active.
    pub fn try_lock(&self) -> io::Result<Option<ActiveLock>> {
        let file = open_lock(&inside(&self.folder, ACTIVE))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(ActiveLock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Waits until no other server is active. If the future is dropped, the lock is passed on as soon as it comes.
    pub async fn lock(&self) -> io::Result<ActiveLock> {
        let (file, (sender, receiver)) = (open_lock(&inside(&self.folder, ACTIVE))?, tokio::sync::oneshot::channel());
        // The wait cannot be cancelled, so it has a thread that the runtime's end does not wait for.
        std::thread::Builder::new().spawn(move || {
            let locked = rustix::io::retry_on_intr(|| rustix::fs::flock(&file, FlockOperation::LockExclusive));
            _ = sender.send(locked.map(|()| ActiveLock { _file: file }));
        })?;
        Ok(receiver.await.map_err(io::Error::other)??)
    }

    /// An open file that shows another member that this process may write in the folder.
    pub fn proof_of_membership(&self) -> io::Result<File> {
        open_lock(&inside(&self.folder, MEMBERS))
    }

    pub fn is_proof_of_membership(&self, fd: BorrowedFd) -> bool {
        let identity = |fd| rustix::fs::fstat(fd).map(|file| (file.st_dev, file.st_ino));
        rustix::fs::fcntl_getfl(fd).is_ok_and(|flags| flags.contains(OFlags::WRONLY))
            && identity(fd).is_ok_and(|theirs| identity(std::os::fd::AsFd::as_fd(&self.members)) == Ok(theirs))
    }

    /// Gives up the membership. True if no other is left, and then nobody can join until this is dropped.
    pub fn leave(&self) -> bool {
        // A conversion that fails has dropped the shared lock, so of two that leave at once, one is the last.
        rustix::fs::flock(&self.members, FlockOperation::NonBlockingLockExclusive).is_ok() && is_linked(&self.members)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if self.leave() {
            // A journal that still holds calls stays for the next server, and so does the folder.
            _ = fs::remove_dir(self.calls_folder());
            [HANDOVER, ACTIVE, MEMBERS].iter().for_each(|name| _ = fs::remove_file(inside(&self.folder, name)));
            _ = fs::remove_dir(&self.path);
        }
    }
}
