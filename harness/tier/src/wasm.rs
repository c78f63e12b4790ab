//! Tier `wasm`, and what the rest of the harness must know of a tier whose calls are modules.

use sandrill_api::{Backend, Profile};
use sandrill_backends::command::Command;

use super::Kind;

pub const KIND: &str = Kind::Wasm.name();

/// What runs the same calls as this tier with no sandbox.
#[cfg_attr(not(feature = "wasm"), expect(unused_variables, reason = "without it no tier runs modules"))]
pub fn control_for(profile: &Profile) -> Box<dyn Backend> {
    #[cfg(feature = "wasm")]
    if profile.runs_modules() {
        return Box::new(sandrill_backends::wasm::Unconfined::default());
    }
    Box::new(Command::default())
}
