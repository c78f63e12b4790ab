//! One call, from its start until nothing of it is left.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::fchown;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::confine::{self, Note, Started};
use crate::link::Link;
use crate::meters::{self, Counts};
use crate::streams::Streams;
use crate::sys::{self, CLOEXEC, Call, IN, NONBLOCK, Out, Polled, SIGCHLD};
use crate::wire::{
    CHUNK, Ended, FromGuest, Launch, MAX_CONNECTIONS, MAX_STREAMS, Ready, Refused, Setup, ToGuest, USER,
};

pub struct Runner {
    cgroup: Option<File>,
    proxy: Option<TcpListener>,
    services: Vec<UnixListener>,
    /// Readable when a child has ended.
    children: File,
    console: OwnedFd,
    note: &'static Note,
    counted: Counts,
}

/// A wait status, and the `rusage` that came with it.
type Status = (u32, [u64; 18]);
type Output = (Option<PipeReader>, fn(Vec<u8>) -> FromGuest);

impl Runner {
    pub fn new(setup: &Setup, services: Vec<UnixListener>) -> io::Result<Self> {
        const DROP_FROM_BOUNDING_SET: usize = 24;
        // Init keeps the capabilities that it has, and no program can be given any.
        (0..64).take_while(|bit| sys::call(Call::Prctl, &[&DROP_FROM_BOUNDING_SET, bit]).is_ok()).for_each(drop);
        let child: u64 = 1 << (SIGCHLD - 1);
        sys::block_signals(child)?;
        let proxy = setup.proxy_port.map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port as u16))).transpose()?;
        proxy.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
        // Without it, a write to the root ends a call as any other error does.
        _ = meters::trace_read_only();
        Ok(Self {
            cgroup: meters::cgroup(setup).ok(),
            proxy,
            services,
            children: sys::open(Call::Signalfd4, &[&usize::MAX, &&child, &8, &(CLOEXEC | NONBLOCK)])?,
            console: io::stderr().as_fd().try_clone_to_owned()?,
            note: Note::shared()?,
            counted: Counts::default(),
        })
    }

    pub fn abilities(&self) -> io::Result<Ready> {
        let kernel = std::fs::read("/proc/sys/kernel/osrelease")?.trim_ascii().into();
        Ok(Ready { kernel, landlock: confine::landlock_abi(), has_cgroup: self.cgroup.is_some() })
    }

    pub fn run(&mut self, launch: &Launch, writable: &[PathBuf], link: &mut Link) -> io::Result<()> {
        // What an earlier call left in the queue must not be served on this one's account.
        while self.proxy.as_ref().is_some_and(|listener| listener.accept().is_ok()) {}
        while self.services.iter().any(|listener| listener.accept().is_ok()) {}
        let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        for (number, end) in [OwnedFd::from(stdin.0), stdout.1.into(), stderr.1.into()].into_iter().enumerate() {
            // Or the call could not open /dev/stdout.
            fchown(&end, Some(USER), Some(USER))?;
            sys::call(Call::Dup2, &[&sys::fd(&end), &number])?;
        }
        let started = confine::start(launch, writable, self.cgroup.as_ref(), self.note);
        (0..3).try_for_each(|number| sys::call(Call::Dup2, &[&sys::fd(&self.console), &number]).map(drop))?;
        let started = started?;
        if let Some(errno) = started.errno {
            link.send(&FromGuest::NotStarted(errno))?;
        }
        let mut outputs: [Output; 2] = [(Some(stdout.0), FromGuest::Stdout), (Some(stderr.0), FromGuest::Stderr)];
        let (pid, streams) = (started.pid, Streams::new(OwnedFd::from(stdin.1).into())?);
        let watched = self.watch(launch, started, streams, &mut outputs, link);
        _ = sys::call(Call::Kill, &[&usize::MAX, &9]);
        let last = reap(pid, 0);
        let (status, timed_out) = watched?;
        for output in &mut outputs {
            while output.0.is_some() {
                pass_on(output, link)?;
            }
        }
        let (status, usage) = status.or(last).ok_or_else(|| io::Error::other("the call's status was lost"))?;
        let before = std::mem::replace(&mut self.counted, Counts::now());
        link.send(&FromGuest::Ended(Ended {
            status: status.into(),
            timed_out,
            cpu_micros: (usage[0] + usage[2]) * 1_000_000 + usage[1] + usage[3],
            peak_memory: usage[4] * 1024,
            memory_kills: self.counted.memory_kills - before.memory_kills,
            refused_forks: self.counted.refused_forks - before.refused_forks,
            read_only: self.counted.read_only - before.read_only,
        }))
    }

    /// Serves the call until it ends, its time is up or the host asks for its end. Also says whether its time was up.
    fn watch(
        &self,
        launch: &Launch,
        Started { pid, mut listener, .. }: Started,
        mut streams: Streams,
        outputs: &mut [Output; 2],
        link: &mut Link,
    ) -> io::Result<(Option<Status>, bool)> {
        let deadline = launch.wall_millis.map(|millis| Instant::now() + Duration::from_millis(millis));
        loop {
            let own = [
                Polled::new(outputs[0].0.as_ref(), IN),
                Polled::new(outputs[1].0.as_ref(), IN),
                Polled::new(listener.as_ref(), IN),
                Polled::new(self.proxy.as_ref().filter(|_| streams.count() < MAX_CONNECTIONS), IN),
                Polled::new(Some(&link.0), IN),
                Polled::new(Some(&self.children), IN),
            ];
            let has_room = streams.count() < MAX_STREAMS;
            let services = self.services.iter().map(|listener| Polled::new(has_room.then_some(listener), IN));
            let mut polled: Vec<Polled> = own.into_iter().chain(services).chain(streams.polled()).collect();
            sys::poll(&mut polled, deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())))?;
            let (dialled, flowing) = polled[own.len()..].split_at(self.services.len());
            streams.pump(flowing, link)?;
            let [out, err, refusal, connection, order, child] = std::array::from_fn(|index| polled[index].found);
            for (output, _) in outputs.iter_mut().zip([out, err]).filter(|(_, found)| *found != 0) {
                pass_on(output, link)?;
            }
            match &listener {
                Some(listener) if refusal & IN != 0 => refuse(listener, launch, link)?,
                // No process is left under the filter.
                _ if refusal != 0 => listener = None,
                _ => {}
            }
            if let Some(Ok((client, _))) = self.proxy.as_ref().filter(|_| connection != 0).map(TcpListener::accept) {
                streams.add(client, link)?;
            }
            for (socket, listener) in self.services.iter().enumerate().filter(|(at, _)| dialled[*at].found != 0) {
                if let Some(Ok((client, _))) = (streams.count() < MAX_STREAMS).then(|| listener.accept()) {
                    streams.add_client(socket, client, link)?;
                }
            }
            match (order != 0).then(|| link.receive()).transpose()? {
                Some(Some(ToGuest::Stream(flow))) => streams.hear(flow, link)?,
                Some(_) => return Ok((None, false)),
                None => {}
            }
            if child != 0 {
                const NO_HANG: usize = 1;
                _ = (&self.children).read(&mut [0; 128]);
                if let Some(status) = reap(pid, NO_HANG) {
                    return Ok((Some(status), false));
                }
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok((None, true));
            }
        }
    }
}

/// Reaps every child that it can, and gives the status of this one if it is among them.
fn reap(pid: usize, flags: usize) -> Option<Status> {
    const ALL: usize = 0x4000_0000;
    let (mut own, mut status): (_, Status) = (None, (0, [0; 18]));
    loop {
        match sys::call(Call::Wait4, &[&usize::MAX, &Out(&raw mut status.0), &(flags | ALL), &Out(&raw mut status.1)]) {
            Ok(0) | Err(_) => return own,
            Ok(ended) => own = own.or((ended == pid).then_some(status)),
        }
    }
}

fn pass_on((pipe, message): &mut Output, link: &mut Link) -> io::Result<()> {
    let mut bytes = vec![0; CHUNK];
    let length = pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut bytes))?;
    if length == 0 {
        *pipe = None;
        return Ok(());
    }
    bytes.truncate(length);
    link.send(&message(bytes))
}

/// It only ever refuses, so it cannot be raced into allowing anything.
fn refuse(listener: &File, launch: &Launch, link: &mut Link) -> io::Result<()> {
    const RECEIVE: usize = 0xc050_2100;
    const SEND: usize = 0xc018_2101;
    const NATIVE: u64 = 0xc000_003e;
    const X32: u64 = 0x4000_0000;
    // A `seccomp_notif`: its id, the caller, and then the number and the ABI.
    let mut notice = [0u64; 10];
    if sys::call(Call::Ioctl, &[&sys::fd(listener), &RECEIVE, &Out(&raw mut notice)]).is_err() {
        // The caller was killed meanwhile.
        return Ok(());
    }
    let (number, arch) = (notice[2] & 0xffff_ffff, notice[2] >> 32);
    link.send(&FromGuest::Refused(Refused { arch, number }))?;
    let errno = match launch.errnos.get(number as usize).or(launch.errnos.last()) {
        Some(errno) if arch == NATIVE && number & X32 == 0 => u32::from(*errno),
        _ => launch.foreign_errno as u32,
    };
    if errno != 0 {
        _ = sys::call(Call::Ioctl, &[&sys::fd(listener), &SEND, &&[notice[0], 0, errno.wrapping_neg().into()]]);
    }
    Ok(())
}
