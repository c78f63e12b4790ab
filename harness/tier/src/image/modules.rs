//! Picks kernel modules from a tree, in an order in which they load. It needs none of `depmod`'s files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use elf::ElfBytes;
use elf::endian::AnyEndian;
use sandrill_config::Diagnostic;

use super::compression::{self, Error, Format};
use super::tree;

const MAX_SIZE: usize = 128 << 20;
const REMEDY: &str = "give the folder of modules that was built with the guest's kernel";

/// Each module's name, with `_` for `-`, and its unpacked content, after those that it depends on.
/// One that is absent is taken to be built in.
pub fn read_modules(folder: &Path, wanted: &[&str]) -> Result<Vec<(String, Vec<u8>)>, Diagnostic> {
    let files = tree::walk(folder)
        .map_err(|error| Diagnostic::new(format!("{} cannot be read: {error}", folder.display()), REMEDY))?;
    let mut unread: HashMap<_, _> = files
        .into_iter()
        .filter(|(_, metadata)| !metadata.is_dir())
        .filter_map(|(path, _)| Some((name_of(&path)?, path)))
        .collect();
    let mut ordered = Vec::new();
    wanted.iter().try_for_each(|name| add(name, &mut unread, &mut ordered))?;
    Ok(ordered)
}

/// Taking a module out of `unread` first also ends a cycle.
fn add(
    name: &str,
    unread: &mut HashMap<String, PathBuf>,
    ordered: &mut Vec<(String, Vec<u8>)>,
) -> Result<(), Diagnostic> {
    let Some((name, path)) = unread.remove_entry(&name.replace('-', "_")) else { return Ok(()) };
    let unusable =
        |why: Error| Diagnostic::new(format!("{} cannot be used as a kernel module: {why}", path.display()), REMEDY);
    let mut module = compression::read_file(&path, MAX_SIZE).map_err(unusable)?;
    if let Some(format) = Format::of(&module) {
        module = format.unpack(&module, MAX_SIZE).map_err(unusable)?;
    }
    dependencies(&module).map_err(unusable)?.iter().try_for_each(|needed| add(needed, unread, ordered))?;
    ordered.push((name, module));
    Ok(())
}

fn name_of(path: &Path) -> Option<String> {
    let file = path.file_name()?.to_str()?;
    let name = [".ko", ".ko.gz", ".ko.xz", ".ko.zst"].into_iter().find_map(|ending| file.strip_suffix(ending))?;
    Some(name.replace('-', "_"))
}

pub fn dependencies(module: &[u8]) -> Result<Vec<String>, Error> {
    let section = || {
        let elf = ElfBytes::<AnyEndian>::minimal_parse(module)?;
        elf.section_header_by_name(".modinfo")?.map(|header| elf.section_data(&header)).transpose()
    };
    let (info, _) = section()?.ok_or(Error::Malformed("it has no .modinfo section"))?;
    let list = info.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(b"depends=")).unwrap_or_default();
    Ok(String::from_utf8_lossy(list).split(',').filter(|name| !name.is_empty()).map(str::to_owned).collect())
}
