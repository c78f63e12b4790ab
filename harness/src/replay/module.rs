//! A snapshot's call as a WASI module. It has no starter and no preloaded library: the runtime itself pins it.

use std::ffi::OsString;
use std::path::{Component, Path};

use sandrill_replay::Call;

/// Whether its first word names a module, by its ending or by the first bytes of an input file.
pub(super) fn is_module(call: &Call) -> bool {
    let Some(name) = call.argv.first().map(|word| Path::new(word.os())) else { return false };
    let is_named = |path: &Path| path.components().eq(name.components().filter(|part| *part != Component::CurDir));
    name.extension().is_some_and(|end| end.eq_ignore_ascii_case("wasm") || end.eq_ignore_ascii_case("wat"))
        || call.files.iter().any(|file| file.content.starts_with(b"\0asm") && is_named(Path::new(file.path.os())))
}

/// As a pinned runtime takes them.
pub(super) fn words(call: &Call) -> Vec<OsString> {
    let [variables, argv] = [&call.env, &call.argv].map(|words| words.iter().map(|word| OsString::from(word.os())));
    variables.chain(["--".into()]).chain(argv).collect()
}
