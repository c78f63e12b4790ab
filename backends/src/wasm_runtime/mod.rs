//! The wasmtime process: it compiles one module, runs it, and ends with its status. The jail and `wasm` both start it.

mod budget;
mod calls;
mod error;
mod load;
mod pins;
mod preopens;
pub(crate) mod setup;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use budget::Budget;
use error::{ENTRY, Error};
use pins::Clock;
use preopens::Preopens;
use sandrill_config::printable;
use sandrill_sys::process;
use setup::{Mode, Notice, SOCKET, Setup};
use wasmtime::{Config, Engine, InstancePre, Linker, Store, Trap, WasmBacktrace};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{I32Exit, WasiCtxBuilder};

use crate::launcher::wire;

/// That of an abort, as in wasmtime's own command.
const TRAPPED: i32 = 134;
const NOT_STARTED: i32 = 127;
const STACK: usize = 512 << 10;
/// Above the default memory limit, so that the control can recurse past it. Only what is used takes memory.
const UNCONFINED_STACK: usize = 1 << 30;
/// For the compiler and for host calls, beside the module's frames.
const OWN_STACK: usize = 16 << 20;

struct State {
    wasi: WasiP1Ctx,
    budget: Budget,
    preopens: Preopens,
    clock: Option<Clock>,
}

fn socket() -> BorrowedFd<'static> {
    // SAFETY: this process is started with the descriptor, and never closes it.
    unsafe { BorrowedFd::borrow_raw(SOCKET) }
}

/// If the harness has gone, this process is about to be killed.
fn tell(notice: &Notice) {
    _ = wire::send(socket(), notice, &[]);
}

/// In a jail, in place of the exec.
pub(crate) fn main(setup: &[u8], argv: &[OsString], env: &[(OsString, OsString)]) -> i32 {
    // SAFETY: this fork ends in an exec or `_exit`, and drops none of the descriptors that it inherited.
    let closed = unsafe { process::close_others(3, &[socket().as_fd()]) };
    // An exec would have done both.
    let is_fresh = closed.and_then(|()| process::set_dumpable(true)).is_ok();
    postcard::from_bytes(setup).ok().filter(|_| is_fresh).map_or(125, |setup| run(&setup, argv, env))
}

pub(crate) fn run(setup: &Setup, argv: &[OsString], env: &[(OsString, OsString)]) -> i32 {
    let stack = if setup.mode == Mode::Unconfined { UNCONFINED_STACK } else { STACK };
    let (own, argv) = match argv.iter().position(|word| word == "--").filter(|_| setup.mode == Mode::Pinned) {
        Some(at) => (&argv[..at], &argv[at + 1..]),
        None => (&[][..], argv),
    };
    let work = || -> Result<i32, Error> {
        setup.cpu_time.map(budget::end_after_cpu_time).transpose().map_err(Error::CpuTime)?;
        // WASI waits on a runtime. Its own would have a thread for each processor.
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(Error::NoThread)?;
        let _entered = runtime.enter();
        let (store, module) = prepare(setup, stack, argv, &variables(env, own)?)?;
        // Nothing is freed or waited for first, since a thread may be blocked on standard input.
        process::exit(execute(store, &module))
    };
    let ended = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(stack + OWN_STACK).spawn_scoped(scope, work);
        let thread = thread.map_err(Error::NoThread)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    ended.flatten().unwrap_or_else(|why: Error| {
        let module = argv.first().map(|name| excerpt(&name.to_string_lossy())).unwrap_or_default();
        tell(&Notice::NotStarted { module, why: excerpt(&why.to_string()) });
        NOT_STARTED
    })
}

/// A module chooses the names in a message.
fn excerpt(text: &str) -> String {
    printable(&text.chars().take(400).collect::<String>())
}

/// `own` are `NAME=value` words, which win.
fn variables<'a>(env: &'a [(OsString, OsString)], own: &'a [OsString]) -> Result<Vec<(&'a str, &'a str)>, Error> {
    let kept = env.iter().map(|(name, value)| name.to_str().zip(value.to_str()));
    let all: Option<BTreeMap<_, _>> = kept.chain(own.iter().map(|word| word.to_str()?.split_once('='))).collect();
    all.map(Vec::from_iter).ok_or(Error::NotUtf8("variables"))
}

fn prepare(
    setup: &Setup,
    stack: usize,
    argv: &[OsString],
    variables: &[(&str, &str)],
) -> Result<(Store<State>, InstancePre<State>), Error> {
    let is_pinned = setup.mode == Mode::Pinned;
    let words: Option<Vec<&str>> = argv.iter().map(|word| word.to_str()).collect();
    let words = words.ok_or(Error::NotUtf8("arguments"))?;
    let name = Path::new(words.first().ok_or(Error::NoModule)?);
    let given = wire::receive::<bool>(socket())?.and_then(|(_, mut fds)| fds.pop());
    let file = given.map_or_else(|| File::open(name), |fd| Ok(fd.into()))?;
    let mut config = Config::new();
    config.max_wasm_stack(stack).async_stack_size(stack + OWN_STACK);
    // An image of the memory would be a file, which the limit on files would count.
    config.memory_init_cow(false);
    config.cranelift_nan_canonicalization(is_pinned).relaxed_simd_deterministic(is_pinned);
    let engine = Engine::new(&config).map_err(|error| Error::SetUp("wasmtime", error))?;
    let module = load::module(&engine, name, file)?;

    let mut wasi = WasiCtxBuilder::new();
    wasi.inherit_stdio().allow_blocking_current_thread(true).args(&words).envs(variables);
    let preopens = Preopens::open(setup, &mut wasi)?;
    let clock = is_pinned.then(|| Clock::pin(&mut wasi));
    // With no sandbox random bytes would never repeat, and the control must show what that looks like.
    if setup.mode != Mode::Confined {
        pins::fix_random(&mut wasi);
    }
    let state = State { wasi: wasi.build_p1(), budget: Budget::new(setup.memory), preopens, clock };
    let (mut store, mut linker) = (Store::new(&engine, state), Linker::new(&engine));
    store.limiter(|state| &mut state.budget);
    calls::define(&mut linker, &mut store).map_err(|error| Error::SetUp("WASI", error))?;
    Ok((store, load::link(&linker, &module)?))
}

fn execute(mut store: Store<State>, module: &InstancePre<State>) -> i32 {
    let instance = module.instantiate(&mut store);
    let start = instance.and_then(|instance| instance.get_typed_func::<(), ()>(&mut store, ENTRY));
    let Err(error) = start.and_then(|start| start.call(&mut store, ())) else { return 0 };
    if let Some(I32Exit(status)) = error.downcast_ref::<I32Exit>() {
        return *status;
    }
    tell(&match error.downcast_ref::<Trap>() {
        _ if store.data().budget.is_spent => Notice::OutOfMemory,
        Some(Trap::StackOverflow) => Notice::OutOfStack,
        _ => {
            let frame = error.downcast_ref::<WasmBacktrace>().and_then(|trace| trace.frames().first());
            let place = frame.map(|frame| match frame.func_name() {
                Some(name) => format!(", in `{name}`"),
                None => format!(", in function {}", frame.func_index()),
            });
            let cause = error.root_cause().to_string();
            Notice::Trapped(excerpt(&format!(
                "{}{}",
                cause.trim_start_matches("wasm trap: "),
                place.unwrap_or_default()
            )))
        }
    });
    TRAPPED
}
