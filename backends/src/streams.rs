//! A call's standard streams. They are always pipes, so a sandbox never holds a descriptor of the caller's.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;

use rustix::pipe::{PipeFlags, pipe_with};
use sandrill_api::{Call, Stream, Watcher};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

pub(crate) struct Streams {
    stdout: Option<Receiver>,
    stderr: Option<Receiver>,
    /// How much more output may be passed on.
    room: u64,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Ending {
    Closed,
    /// There was more output than the limit. What fitted has been passed on.
    Overflowed,
}

impl Streams {
    /// Also gives the descriptors for the call's side.
    pub fn open(call: &Call, limit: Option<u64>) -> io::Result<(Self, Vec<OwnedFd>)> {
        let pipe = || pipe_with(PipeFlags::CLOEXEC);
        let (stdin, stdout, stderr) = (feed(call)?, pipe()?, pipe()?);
        // The call may run as another user, who could not open `/dev/stdout` otherwise.
        [&stdin, &stdout.1, &stderr.1]
            .into_iter()
            .try_for_each(|fd| rustix::fs::fchmod(fd, rustix::fs::Mode::from_raw_mode(0o666)))?;
        let receiver = |fd| Receiver::from_owned_fd(fd).map(Some);
        let streams =
            Self { stdout: receiver(stdout.0)?, stderr: receiver(stderr.0)?, room: limit.unwrap_or(u64::MAX) };
        let more: Vec<OwnedFd> = call.more_fds.iter().map(|fd| fd.try_clone()).collect::<io::Result<_>>()?;
        Ok((streams, [stdin, stdout.1, stderr.1].into_iter().chain(more).collect()))
    }

    /// Passes output on until there is no more. Safe to cancel.
    pub async fn pump(&mut self, watcher: &dyn Watcher) -> io::Result<Ending> {
        async fn read(pipe: &mut Option<Receiver>, buffer: &mut Vec<u8>) -> Option<io::Result<usize>> {
            buffer.clear();
            Some(pipe.as_mut()?.read_buf(buffer).await)
        }
        let (mut out, mut err) = (Vec::with_capacity(64 << 10), Vec::with_capacity(64 << 10));
        loop {
            let (stream, pipe, bytes) = tokio::select! {
                Some(read) = read(&mut self.stdout, &mut out) => (Stream::Stdout, &mut self.stdout, &out[..read?]),
                Some(read) = read(&mut self.stderr, &mut err) => (Stream::Stderr, &mut self.stderr, &err[..read?]),
                else => return Ok(Ending::Closed),
            };
            if bytes.is_empty() {
                *pipe = None;
                continue;
            }
            let fits = bytes.len().min(usize::try_from(self.room).unwrap_or(usize::MAX));
            watcher.output(stream, &bytes[..fits]);
            self.room -= fits as u64;
            if fits < bytes.len() {
                return Ok(Ending::Overflowed);
            }
        }
    }

    /// Passes on what is left once the call has ended. A process that it left behind may hold the pipes for ever.
    pub async fn finish(&mut self, watcher: &dyn Watcher) -> io::Result<Ending> {
        let patience = std::time::Duration::from_secs(1);
        match tokio::time::timeout(patience, self.pump(watcher)).await {
            Ok(ending) => ending,
            // On a busy machine the time can run out before anything was read, so what is there now is still taken.
            Err(_) => tokio::time::timeout(patience / 20, self.pump(watcher)).await.unwrap_or(Ok(Ending::Closed)),
        }
    }
}

/// A pipe from which the call's standard input can be read.
pub(crate) fn feed(call: &Call) -> io::Result<OwnedFd> {
    let (stdin, feed) = pipe_with(PipeFlags::CLOEXEC)?;
    let mut feed = File::from(feed);
    if call.stdin.len() <= rustix::pipe::PIPE_BUF && call.stdin_from.is_none() {
        feed.write_all(&call.stdin)?;
    } else {
        let (bytes, rest) = (call.stdin.clone(), call.stdin_from.as_deref().map(OwnedFd::try_clone).transpose()?);
        // A terminal or a file cannot be polled, so this blocks. It ends when the call stops reading.
        std::thread::Builder::new().spawn(move || {
            feed.write_all(&bytes)?;
            // Through a buffer: a splice would hold the pipe's lock while it waits for input.
            let mut rest = rest.map(|rest| Box::new(File::from(rest)) as Box<dyn io::Read>);
            rest.as_mut().map_or(Ok(0), |rest| io::copy(rest, &mut feed))
        })?;
    }
    Ok(stdin)
}

/// The exit of a process by its wait status.
pub(crate) fn exit_of(raw: i32) -> sandrill_api::Exit {
    if libc::WIFSIGNALED(raw) {
        sandrill_api::Exit::Signal(libc::WTERMSIG(raw))
    } else {
        sandrill_api::Exit::Code(libc::WEXITSTATUS(raw))
    }
}
