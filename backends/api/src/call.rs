//! What is run, and who hears of it while it runs.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{Action, Event};

/// A program to run in a sandbox, or what to do in a browser. Its input files are in the launcher's workspace,
/// unless the tier's profile says that they travel with the call.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub argv: Vec<OsString>,
    pub stdin: Vec<u8>,
    /// A stream to pass on as standard input once `stdin` is written. The call never holds the descriptor itself.
    pub stdin_from: Option<Arc<OwnedFd>>,
    /// Descriptors that the program gets as 3, 4 and so on. A guest can be given none.
    pub more_fds: Vec<Arc<OwnedFd>>,
    /// For a tier that shares no file system with its launcher: what to put into its workspace first.
    pub files: Vec<InputFile>,
    /// For a browser, in place of all the above. The first that fails ends the call with status 1.
    pub actions: Vec<Action>,
}

#[derive(Clone, Debug)]
pub struct InputFile {
    /// From the workspace.
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub mode: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Receives a call's output and events as they come.
pub trait Watcher: Send + Sync {
    fn output(&self, stream: Stream, bytes: &[u8]);
    fn event(&self, event: &Event);
    /// An event that it has had before, or one past the number that an execution keeps.
    fn further_event(&self, _: &Event) {}
    /// A screenshot, as a PNG.
    fn picture(&self, _: Vec<u8>) {}
}

/// Discards everything.
impl Watcher for () {
    fn output(&self, _: Stream, _: &[u8]) {}
    fn event(&self, _: &Event) {}
}
