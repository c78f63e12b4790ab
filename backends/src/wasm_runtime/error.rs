//! Why a module was not started.

use std::io;
use std::path::PathBuf;

pub(super) const ENTRY: &str = "_start";
pub(super) const MAX_BYTES: u64 = 256 << 20;

/// A name in one of these may be the module's own choice.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("no module is named")]
    NoModule,
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is over the limit of {} MiB for a module", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is a component, and the tier runs WASI 0.1 modules; build it for wasm32-wasip1")]
    Component,
    #[error("it is no WebAssembly module; the tier runs .wasm and .wat files built for WASI 0.1")]
    NotAModule,
    #[error("its text is not {0}")]
    Text(String),
    #[error("the module is not valid: {0:#}")]
    Invalid(wasmtime::Error),
    #[error("it exports no `{ENTRY}` without parameters and results, so it is no command")]
    NoEntry,
    #[error("it imports `{name}` from `{module}`, and the tier offers only WASI 0.1")]
    UnknownImport { name: String, module: String },
    #[error("an import does not fit: {0:#}")]
    Import(wasmtime::Error),
    /// It names the kind of value and never the value, which may be a secret.
    #[error("WASI takes only UTF-8, and one of the {0} is not")]
    NotUtf8(&'static str),
    #[error("there is no workspace: {0}")]
    NoWorkspace(io::Error),
    #[error("{} cannot be opened for it: {:#}", .0.display(), .1)]
    Folder(PathBuf, wasmtime::Error),
    #[error("its CPU time cannot be limited: {0}")]
    CpuTime(io::Error),
    #[error("the runtime has no thread: {0}")]
    NoThread(io::Error),
    #[error("{0} cannot be set up: {1:#}")]
    SetUp(&'static str, wasmtime::Error),
}
