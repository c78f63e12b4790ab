//! sandrill replays inert hostile payloads and honest workloads through a sandbox, and judges from outside what happened.
//!
//! Drills are run from the command line. This library runs an agent's tool calls on the tiers that were drilled: see
//! the module `serve`, which needs the feature of that name.
#![warn(missing_docs)]

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("sandrill needs Linux on x86-64 or AArch64");

mod ablate;
mod bench;
mod cli;
mod drill;
mod explore;
mod fault;
mod harden;
mod leaks;
mod live;
mod replay;
#[cfg(feature = "serve")]
pub mod serve;
mod suggest;

use std::process::ExitCode;
use std::sync::atomic::Ordering;

use sandrill_backends::engine::runtime;
use sandrill_backends::hooks::rego;
use sandrill_backends::launcher::{self, HELPER_NAME, Host};
use sandrill_serve::IS_INITIALISED;

/// Call this first in `main`, before any thread or runtime starts.
///
/// A sandbox is set up by a copy of your program that has one thread. In that copy this does the work, and never returns.
pub fn init() {
    let mut arguments = std::env::args_os();
    if arguments.next().is_none_or(|name| name != HELPER_NAME) {
        if let Some(name) = runtime::name() {
            eprintln!("sandrill could not start {}: {}", name.display(), runtime::become_runtime(&name));
            std::process::exit(1)
        }
        return IS_INITIALISED.store(true, Ordering::Relaxed);
    }
    let has_worked = match arguments.next() {
        Some(role) if role == Host::ROLE => launcher::host_main().is_ok(),
        Some(role) if role == rego::worker::ROLE => rego::worker::main().is_ok(),
        Some(role) if role == sandrill_arena::ROLE => sandrill_arena::helper_main().is_ok(),
        #[cfg(feature = "microvm")]
        Some(role) if role == sandrill_arena::vm::ROLE => sandrill_arena::vm::guest_main().is_ok(),
        _ => false,
    };
    std::process::exit(i32::from(!has_worked))
}

#[doc(hidden)]
pub fn main() -> ExitCode {
    init();
    cli::main()
}
