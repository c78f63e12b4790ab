//! From a file to a module that can be run, or to the reason why it cannot.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use wasmtime::{Engine, ExternType, InstancePre, Linker, Module, UnknownImportError};

pub(super) const ENTRY: &str = "_start";
const MAX_BYTES: u64 = 256 << 20;

pub(super) fn module(engine: &Engine, name: &Path, file: File) -> Result<Module, String> {
    let found = file.metadata().map_err(|error| error.to_string())?;
    if !found.is_file() {
        return Err("it is not a regular file".into());
    } else if found.len() > MAX_BYTES {
        return Err(format!("it is over the limit of {} MiB for a module", MAX_BYTES >> 20));
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    let binary = match &bytes[..] {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => {
            return Err("it is a component, and the tier runs WASI 0.1 modules; build it for wasm32-wasip1".into());
        }
        [0, b'a', b's', b'm', ..] => bytes,
        _ if name.extension().is_some_and(|end| end.eq_ignore_ascii_case("wat")) => assemble(&bytes)?,
        _ => return Err("it is no WebAssembly module; the tier runs .wasm and .wat files built for WASI 0.1".into()),
    };
    let module = Module::from_binary(engine, &binary).map_err(|error| format!("the module is not valid: {error:#}"))?;
    match module.get_export(ENTRY) {
        Some(ExternType::Func(entry)) if entry.params().len() + entry.results().len() == 0 => Ok(module),
        _ => Err(format!("it exports no `{ENTRY}` without parameters and results, so it is no command")),
    }
}

fn assemble(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let text = str::from_utf8(bytes).map_err(|_| "its text is not UTF-8")?;
    wat::parse_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        // The message is followed by the place, and then by a picture of the line.
        let said = error.to_string();
        let words = Vec::from_iter(said.lines().take(2).map(str::trim)).join(" ");
        format!("its text is not valid: {}", words.replace("--> <anon>:", "at ").replace("<anon>:", ""))
    })
}

pub(super) fn link<T: 'static>(linker: &Linker<T>, module: &Module) -> Result<InstancePre<T>, String> {
    linker.instantiate_pre(module).map_err(|error| match error.downcast_ref::<UnknownImportError>() {
        Some(import) => {
            format!("it imports `{}` from `{}`, and the tier offers only WASI 0.1", import.name(), import.module())
        }
        None => format!("an import does not fit: {error:#}"),
    })
}
