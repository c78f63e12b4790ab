//! Tier `wasm`, and what the rest of the harness must know of a tier whose calls are modules.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use sandrill_api::{Backend, Profile};
use sandrill_backends::command::Command;

use super::Tier;

pub const KIND: &str = "wasm";

/// What runs the same calls as this tier with no sandbox.
#[cfg_attr(not(feature = "wasm"), expect(unused_variables, reason = "without it no tier runs modules"))]
pub fn control_for(profile: &Profile) -> Box<dyn Backend> {
    #[cfg(feature = "wasm")]
    if profile.runs_modules() {
        return Box::new(sandrill_backends::wasm::Unconfined::default());
    }
    Box::new(Command::default())
}

impl Tier {
    /// For `Call::more_fds`: the module that the user names, which may then lie where the module itself cannot look.
    pub fn opened_module(&self, argv: &[OsString]) -> Result<Vec<Arc<OwnedFd>>, String> {
        use rustix::fs::{Mode, OFlags};
        let Some(name) = argv.first().filter(|_| self.record.backend == KIND) else { return Ok(Vec::new()) };
        // A pipe would keep us waiting.
        let opened = rustix::fs::open(name, OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY, Mode::empty());
        opened.map(|fd| vec![Arc::new(fd)]).map_err(|errno| {
            format!("could not start {}: {errno}\ntier `{}` runs a .wasm or .wat file", name.display(), self.name)
        })
    }
}
