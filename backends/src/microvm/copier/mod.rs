//! Copies files between the launcher's file system and a guest.
//!
//! It is a helper process, since only that is inside an arena. It sends every tree, and then applies what the guest
//! sends back. It follows no link while it does, and Landlock holds it to the trees besides.

pub(super) mod guard;
pub(super) mod unpack;

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream as StdStream;
use std::path::PathBuf;

use sandrill_api::{Error, Launch, Launcher, Process, Program};
use sandrill_config::Bytes;
use sandrill_sys::During;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use unpack::Unpacker;

use super::link::{Inbox, MAX_BODY};
use super::monitor::excerpt;
use super::stop::Stop;
use super::wire::codec::wire;
use super::wire::{Item, codec, tree};

pub(crate) const HELPER: &str = "copier";
/// Of all files together, in each direction.
pub(super) const MAX_BYTES: u64 = 256 << 20;

/// A folder or a file of the launcher's, of which a guest gets a copy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tree {
    pub source: PathBuf,
    /// Whether changes come back.
    pub writable: bool,
    /// Paths in it at which the guest has something else. They go in neither direction.
    pub covered: Vec<PathBuf>,
    /// Paths in it that a call may neither change nor leave behind.
    pub protect: Vec<PathBuf>,
}

wire! {
    /// `Done` ends the items, and again the notes on what came back.
    pub enum FromCopier {
        1 => Item(Item),
        2 => Refused(Vec<u8>),
        3 => SetAside(Vec<u8>),
        4 => Done(()),
        5 => Failed(Vec<u8>),
        6 => BadItem(Vec<u8>),
        7 => TooMuch(Vec<u8>),
    }
}

pub(super) struct Copier {
    inbox: Inbox<OwnedReadHalf, FromCopier>,
    to: OwnedWriteHalf,
    process: Box<dyn Process>,
}

impl Copier {
    pub async fn start(launcher: &dyn Launcher, trees: &[Tree]) -> io::Result<Self> {
        let (ours, theirs) = StdStream::pair()?;
        let program =
            Program::Helper { name: HELPER.into(), spec: postcard::to_stdvec(trees).map_err(io::Error::other)? };
        let process = launcher.spawn(Launch { program, fds: vec![theirs.into()] }).await?;
        Self::over(ours, process)
    }

    pub fn over(socket: StdStream, process: Box<dyn Process>) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (from, to) = UnixStream::from_std(socket)?.into_split();
        Ok(Self { inbox: Inbox::new(from), to, process })
    }

    pub async fn next(&mut self) -> Result<FromCopier, Stop> {
        match self.inbox.next().await.map_err(|error| Stop::Failed(Error::during("hear from the copier")(error)))? {
            FromCopier::Failed(why) => Err(Stop::Failed(Error::Start(excerpt(&why)))),
            FromCopier::BadItem(why) => Err(Stop::BadFrame(excerpt(&why))),
            FromCopier::TooMuch(why) => Err(Stop::TooMuch(excerpt(&why))),
            said => Ok(said),
        }
    }

    /// No item means that there are no more.
    pub async fn give(&mut self, item: Option<Item>) -> io::Result<()> {
        self.to.write_all(&codec::frame(&item)).await
    }

    /// Returns when it has removed any file that was cut off half-way.
    pub async fn stop(self) {
        let Self { inbox, to, mut process } = self;
        drop((inbox, to));
        _ = process.wait().await;
    }
}

/// The one descriptor is the socket to the harness.
pub(crate) fn main(spec: &[u8], fds: &[OwnedFd]) -> i32 {
    let (Ok(trees), Some(Ok(socket))) = (postcard::from_bytes::<Vec<Tree>>(spec), fds.first().map(OwnedFd::try_clone))
    else {
        return 70;
    };
    let paths: Vec<_> = trees.iter().map(|tree| (tree.source.clone(), tree.writable)).collect();
    // A kernel may lack Landlock, and it is only the second guard.
    _ = crate::jail::restrict_to(&paths);
    i32::from(serve(&trees, &socket.into()).is_err())
}

pub(super) fn serve(trees: &[Tree], mut socket: &StdStream) -> io::Result<()> {
    let mut reader = socket;
    let mut say = |said: FromCopier| socket.write_all(&codec::frame(&said));
    if let Err(error) = send_all(trees, &mut |item| say(FromCopier::Item(item))) {
        return say(FromCopier::Failed(error.to_string().into()));
    }
    let mut unpacker = Unpacker::new(trees);
    say(FromCopier::Done(()))?;
    let mut applied = Ok(());
    while applied.is_ok() {
        let Some(item) = codec::read(&mut reader, MAX_BODY)? else { break };
        applied = unpacker.take(item);
    }
    match applied.and_then(|()| unpacker.finish()) {
        Ok(notes) => notes.into_iter().chain([FromCopier::Done(())]).try_for_each(say),
        Err(error) => say(match error.kind() {
            io::ErrorKind::InvalidData => FromCopier::BadItem,
            io::ErrorKind::QuotaExceeded => FromCopier::TooMuch,
            _ => FromCopier::Failed,
        }(error.to_string().into())),
    }
}

fn send_all(trees: &[Tree], send: &mut impl FnMut(Item) -> io::Result<()>) -> io::Result<()> {
    let (mut bytes, mut listings) = (0u64, Vec::new());
    let too_much = |why: String| {
        let remedy = "start in a smaller folder, or list what the call does not need under `filesystem.hide`";
        io::Error::other(format!("{why}; {remedy}"))
    };
    for Tree { source, covered, .. } in trees {
        let listed = match tree::list(source, covered) {
            Err(error) if error.kind() == io::ErrorKind::QuotaExceeded => Err(too_much(error.to_string())),
            listed => listed,
        };
        let sized = listed.and_then(|listing| {
            // In the guest, a file takes whole pages.
            let sizes =
                listing.values().filter(|found| found.is_file()).map(|found| found.len().next_multiple_of(4096));
            bytes = sizes.fold(bytes, u64::saturating_add);
            if bytes > MAX_BYTES {
                Err(too_much(format!("a guest takes {} of files", Bytes(MAX_BYTES))))
            } else {
                Ok(listing)
            }
        });
        listings.push(sized.during(format_args!("copy {} into the guest", source.display()))?);
    }
    for ((number, Tree { source, .. }), listing) in (0..).zip(trees).zip(listings) {
        let packed = listing.iter().try_for_each(|entry| tree::pack(number, source, entry, send));
        packed.during(format_args!("copy {} into the guest", source.display()))?;
    }
    Ok(())
}
