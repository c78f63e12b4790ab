//! From a file to a module that can be run, or to the reason why it cannot.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use wasmtime::{Engine, ExternType, InstancePre, Linker, Module, UnknownImportError};

use super::error::{ENTRY, Error, MAX_BYTES};

pub(super) fn module(engine: &Engine, name: &Path, file: File) -> Result<Module, Error> {
    let found = file.metadata()?;
    if !found.is_file() {
        return Err(Error::NotAFile);
    } else if found.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    let binary = match &bytes[..] {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => return Err(Error::Component),
        [0, b'a', b's', b'm', ..] => bytes,
        _ if name.extension().is_some_and(|end| end.eq_ignore_ascii_case("wat")) => assemble(&bytes)?,
        _ => return Err(Error::NotAModule),
    };
    let module = Module::from_binary(engine, &binary).map_err(Error::Invalid)?;
    match module.get_export(ENTRY) {
        Some(ExternType::Func(entry)) if entry.params().len() + entry.results().len() == 0 => Ok(module),
        _ => Err(Error::NoEntry),
    }
}

fn assemble(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let text = str::from_utf8(bytes).map_err(|_| Error::Text("UTF-8".into()))?;
    wat::parse_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        // The message is followed by the place, and then by a picture of the line.
        let said = error.to_string();
        let words = Vec::from_iter(said.lines().take(2).map(str::trim)).join(" ");
        Error::Text(format!("valid: {}", words.replace("--> <anon>:", "at ").replace("<anon>:", "")))
    })
}

pub(super) fn link<T: 'static>(linker: &Linker<T>, module: &Module) -> Result<InstancePre<T>, Error> {
    linker.instantiate_pre(module).map_err(|error| match error.downcast_ref::<UnknownImportError>() {
        Some(import) => Error::UnknownImport { name: import.name().into(), module: import.module().into() },
        None => Error::Import(error),
    })
}
