//! The control for modules: a WASI host that keeps them from nothing. Only a drill uses it, and so only in an arena.
//!
//! Opening `/` for a module would not do, since wasmtime would still refuse each `..`, link and absolute path that
//! leaves the folder that it starts from. This host follows them, has no limit, and passes every variable on.

use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use async_trait::async_trait;
use sandrill_api::{Backend, Error, Launcher, Prepared, Profile, Program};
use sandrill_policy::Access;
use sandrill_sys::process;

use crate::wasm_runtime::setup::{Mode, Setup};

pub(crate) const HELPER: &str = "wasm";

#[derive(Default)]
pub struct Unconfined {}

#[async_trait]
impl Backend for Unconfined {
    async fn prepare(&self, _: Arc<dyn Launcher>) -> Result<Box<dyn Prepared>, Error> {
        let mut profile = Profile::default();
        super::name_runtime(&mut profile);
        let around = crate::per_call::prepared(profile.clone(), |call, launcher| {
            let spec = postcard::to_stdvec(&(&call.argv, launcher.environment()))
                .map_err(|error| Error::Start(format!("the call cannot be passed on: {error}")))?;
            Ok(Program::Helper { name: HELPER.into(), spec })
        });
        Ok(Box::new(super::Ready { around, profile }))
    }
}

pub(crate) fn helper_main(spec: &[u8], fds: &[OwnedFd]) -> i32 {
    let Ok((argv, env)) = postcard::from_bytes::<(Vec<OsString>, Vec<(OsString, OsString)>)>(spec) else { return 125 };
    let Some(first) = fds.first() else { return 125 };
    // SAFETY: this fork ends in an exec or `_exit`, and drops none of the descriptors that it inherited.
    if unsafe { process::arrange(fds, first.as_fd()) }.is_err() {
        return 125;
    }
    process::reset_signals(0);
    let setup = Setup {
        workspace: Access::Write,
        folders: ["/tmp", "/usr", "/"].map(|path| (path.into(), Access::Write)).into(),
        protected: Vec::new(),
        hidden: Vec::new(),
        memory: None,
        cpu_time: None,
        mode: Mode::Unconfined,
    };
    crate::wasm_runtime::run(&setup, &argv, &env)
}
