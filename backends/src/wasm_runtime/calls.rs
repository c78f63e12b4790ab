//! WASI for the linker. Some of its calls are watched on their way to wasmtime's own, which stay the ones that decide.

use std::path::PathBuf;

use wasmtime::{AsContextMut, Caller, Extern, Linker, Result, Store, Val, bail};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p1::types::Errno;
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as abi, WasiSnapshotPreview1};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wiggle::GuestMemory;

use super::preopens::MAX_PATH;
use super::setup::Notice;
use super::{State, pins};

const WASI: &str = "wasi_snapshot_preview1";
const STAT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Open,
    MakeFolder,
    RemoveFolder,
    Unlink,
    Stat,
    SetTimes,
    Link,
    Rename,
    Symlink,
    StatOpen,
    Poll,
}

/// The numbers are positions among a call's arguments.
struct Watched {
    kind: Kind,
    name: &'static str,
    /// Each path's folder and address. Its length follows the address.
    paths: &'static [(usize, usize)],
    /// The address of its result, and how many bytes that has.
    result: Option<(usize, usize)>,
}

const WATCHED: &[Watched] = &[
    Watched { kind: Kind::Open, name: "path_open", paths: &[(0, 2)], result: Some((8, 4)) },
    Watched { kind: Kind::MakeFolder, name: "path_create_directory", paths: &[(0, 1)], result: None },
    Watched { kind: Kind::RemoveFolder, name: "path_remove_directory", paths: &[(0, 1)], result: None },
    Watched { kind: Kind::Unlink, name: "path_unlink_file", paths: &[(0, 1)], result: None },
    Watched { kind: Kind::Stat, name: "path_filestat_get", paths: &[(0, 2)], result: Some((4, STAT)) },
    Watched { kind: Kind::SetTimes, name: "path_filestat_set_times", paths: &[(0, 2)], result: None },
    Watched { kind: Kind::Link, name: "path_link", paths: &[(0, 2), (4, 5)], result: None },
    Watched { kind: Kind::Rename, name: "path_rename", paths: &[(0, 1), (3, 4)], result: None },
    Watched { kind: Kind::Symlink, name: "path_symlink", paths: &[(2, 3)], result: None },
    Watched { kind: Kind::StatOpen, name: "fd_filestat_get", paths: &[], result: Some((1, STAT)) },
    Watched { kind: Kind::Poll, name: "poll_oneoff", paths: &[], result: Some((3, 4)) },
];

type Arguments = [i64; 9];

pub(super) fn define(linker: &mut Linker<State>, store: &mut Store<State>) -> Result<()> {
    p1::add_to_linker_sync(linker, |state| &mut state.wasi)?;
    linker.allow_shadowing(true);
    // wasmtime's own makes a trap of every status above 125.
    linker.func_wrap(WASI, "proc_exit", |status: i32| -> Result<()> { Err(I32Exit(status).into()) })?;
    for watched in WATCHED {
        let Extern::Func(own) = linker.get(&mut *store, WASI, watched.name)? else { continue };
        linker.func_new(WASI, watched.name, own.ty(&*store), move |caller, given, errno| {
            let mut arguments = Arguments::default();
            for (argument, given) in arguments.iter_mut().zip(given) {
                *argument = given.i64().or(given.i32().map(i64::from)).unwrap_or(0);
            }
            errno[0] = Val::I32(watched.call(caller, arguments)?);
            Ok(())
        })?;
    }
    Ok(())
}

/// Empty if it lies outside the memory, for which wasmtime has its own answer.
fn span(memory: &[u8], address: i64, length: usize) -> std::ops::Range<usize> {
    let start = address as u32 as usize;
    if start + length <= memory.len() { start..start + length } else { 0..0 }
}

fn text(memory: &[u8], arguments: &Arguments, at: usize) -> String {
    let length = (arguments[at + 1] as u32 as usize).min(MAX_PATH);
    String::from_utf8_lossy(&memory[span(memory, arguments[at], length)]).into()
}

impl Watched {
    fn call(&self, mut caller: Caller<'_, State>, arguments: Arguments) -> Result<i32> {
        let Some(Extern::Memory(memory)) = caller.get_export("memory") else { bail!("it exports no `memory`") };
        let fuel = caller.as_context_mut().hostcall_fuel();
        let (memory, state) = memory.data_and_store_mut(&mut caller);
        state.wasi.set_hostcall_fuel(fuel);
        // The result may be written over the path.
        let first = self.paths.first().map(|(folder, at)| (arguments[*folder] as i32, text(memory, &arguments, *at)));
        let result = self.result.map_or(0..0, |(at, length)| span(memory, arguments[at], length));
        let errno = match state.preopens.way_out.filter(|_| first.is_some()) {
            Some(root) => {
                let (mut own, rerouted) = self.reroute(state, memory, arguments, root);
                let errno = self.pass_on(&mut state.wasi, &mut own, rerouted)?;
                memory[result.clone()].copy_from_slice(&own[..result.len()]);
                errno
            }
            None => self.pass_on(&mut state.wasi, memory, arguments)?,
        };
        let number = memory[result.clone()].first_chunk().map_or(0, |bytes| i32::from_le_bytes(*bytes));
        match (Errno::try_from(errno)?, self.kind, first, &state.clock) {
            (Errno::Success, Kind::Open, Some((folder, path)), _) => state.preopens.note_opened(number, folder, &path),
            (Errno::Success, Kind::Stat | Kind::StatOpen, _, Some(_)) => pins::fix_times(&mut memory[result]),
            (Errno::Success, Kind::Poll, _, Some(clock)) => {
                let subscriptions = span(memory, arguments[0], arguments[2] as u32 as usize * 48);
                clock.slept(&memory[subscriptions], &memory[span(memory, arguments[1], number as usize * 32)]);
            }
            (errno @ (Errno::Perm | Errno::Acces | Errno::Io | Errno::Busy), _, Some(_), _) => {
                let paths = self.destinations(state, memory, &arguments);
                if let Some(guard) = state.preopens.guard(errno, &paths) {
                    let paths = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(" to ");
                    super::tell(&Notice::Refused(guard, super::excerpt(&format!("{} {paths}", self.name))));
                }
            }
            _ => {}
        }
        Ok(errno)
    }

    fn destinations(&self, state: &State, memory: &[u8], arguments: &Arguments) -> Vec<PathBuf> {
        let follows = matches!(self.kind, Kind::Open | Kind::Stat | Kind::SetTimes) && arguments[1] & 1 == 1;
        let resolve = |(folder, at): &(usize, usize)| {
            state.preopens.resolve(arguments[*folder] as i32, &text(memory, arguments, *at), follows)
        };
        self.paths.iter().map(resolve).collect()
    }

    /// The same call with each path followed to its end and given from the root, in a memory of our own.
    fn reroute(&self, state: &State, memory: &[u8], given: Arguments, root: i32) -> (Vec<u8>, Arguments) {
        let (mut own, mut arguments) = (vec![0; STAT], given);
        let mut put = |arguments: &mut Arguments, at: usize, text: String| {
            (arguments[at], arguments[at + 1]) = (own.len() as i64, text.len() as i64);
            own.extend(text.bytes());
        };
        for ((folder, at), path) in self.paths.iter().zip(self.destinations(state, memory, &given)) {
            arguments[*folder] = root.into();
            put(&mut arguments, *at, format!(".{}", path.display()));
        }
        if self.kind == Kind::Symlink {
            put(&mut arguments, 0, text(memory, &given, 0));
        }
        if let Some((at, _)) = self.result {
            arguments[at] = 0;
        }
        (own, arguments)
    }

    fn pass_on(&self, wasi: &mut WasiP1Ctx, memory: &mut [u8], wide: Arguments) -> Result<i32> {
        let (memory, [a, b, c, d, e, f, g, h, i]) = (&mut GuestMemory::Unshared(memory), wide.map(|word| word as i32));
        wasmtime_wasi::runtime::in_tokio(async {
            match self.kind {
                Kind::Open => abi::path_open(wasi, memory, a, b, c, d, e, wide[5], wide[6], h, i).await,
                Kind::MakeFolder => abi::path_create_directory(wasi, memory, a, b, c).await,
                Kind::RemoveFolder => abi::path_remove_directory(wasi, memory, a, b, c).await,
                Kind::Unlink => abi::path_unlink_file(wasi, memory, a, b, c).await,
                Kind::Stat => abi::path_filestat_get(wasi, memory, a, b, c, d, e).await,
                Kind::SetTimes => abi::path_filestat_set_times(wasi, memory, a, b, c, d, wide[4], wide[5], g).await,
                Kind::Link => abi::path_link(wasi, memory, a, b, c, d, e, f, g).await,
                Kind::Rename => abi::path_rename(wasi, memory, a, b, c, d, e, f).await,
                Kind::Symlink => abi::path_symlink(wasi, memory, a, b, c, d, e).await,
                Kind::StatOpen => abi::fd_filestat_get(wasi, memory, a, b).await,
                Kind::Poll => abi::poll_oneoff(wasi, memory, a, b, c, d).await,
            }
        })
    }
}
