//! The jail round the WebAssembly runtime, which each call's process becomes in place of its exec.

use std::sync::Arc;

use sandrill_api::{Error, Launcher, Prepared};

use super::{Jail, PreparedJail};

impl Jail {
    /// It has no filter: a module makes no system calls, and the policy's list is not one for the runtime's.
    pub(crate) fn hosting(&self, setup: Vec<u8>, launcher: &dyn Launcher) -> Result<Box<dyn Prepared>, Error> {
        let mut ready = self.ready(launcher)?;
        ready.profile.mechanisms.remove("seccomp");
        (ready.plan.filter, ready.syscalls, ready.plan.wasm) = (None, None, Some(setup));
        Ok(Box::new(PreparedJail(Arc::new(ready))))
    }
}
