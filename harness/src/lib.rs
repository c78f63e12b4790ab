//! sandrill replays inert hostile payloads and honest workloads through a sandbox, and judges from outside what happened.
//!
//! Its interface is the command line and the files that it reads and writes. It has no Rust API yet.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("sandrill needs Linux on x86-64 or AArch64");

mod ablate;
mod arena;
mod bench;
mod cli;
mod drill;
mod explore;
mod host;
#[cfg(feature = "microvm")]
mod image;
mod judge;
mod leaks;
mod replay;
mod tier;
mod trial;
mod witness;

use std::process::ExitCode;

use sandrill_backends::launcher::{self, HELPER_NAME, Host};

#[doc(hidden)]
pub fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    if arguments.next().is_none_or(|name| name != HELPER_NAME) {
        return cli::main();
    }
    let ended = match arguments.next() {
        Some(role) if role == Host::ROLE => launcher::host_main(),
        Some(role) if role == arena::ROLE => arena::helper_main(),
        _ => return ExitCode::FAILURE,
    };
    if ended.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
