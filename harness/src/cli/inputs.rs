//! What `record` takes from the host for a call: its files, its variables and its standard input.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileTypeExt;
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use sandrill_config::{Diagnostic, diagnostic};
use sandrill_replay::{Data, File, MAX_BYTES, pins, tree};

use super::{Failure, tell};

/// Inside a folder that is given, these are passed over.
const LEFT_OUT: [&str; 3] = [".git", "sandrill-runs", pins::OWN_FOLDER];

/// From the working directory, if it is at or below that.
fn relative(path: &Path) -> Option<PathBuf> {
    let path = if path.is_absolute() { path.strip_prefix(std::env::current_dir().ok()?).ok()? } else { path };
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

/// `store` is the folder of the snapshots, which is never an input.
pub fn files(paths: &[PathBuf], store: &Path) -> Result<Vec<File>, Failure> {
    let (store, mut files) = (store.canonicalize().ok(), Vec::new());
    let skips = |path: &Path| {
        LEFT_OUT.iter().any(|name| path.ends_with(name)) || path.is_dir() && path.canonicalize().ok() == store
    };
    for path in paths {
        let fail = |why: &dyn std::fmt::Display| {
            Failure::Usage(Diagnostic::of(format!("{} cannot be an input: {why}", path.display())))
        };
        let inside = relative(path).ok_or_else(|| {
            fail(&diagnostic!("it is outside the working directory", "copy it in, or record from a folder above it"))
        })?;
        // A link that is named stands for what it leads to. One inside a folder stays a link.
        let real = path.canonicalize().map_err(|error| fail(&error))?;
        let skips = |below: &Path| skips(&real.join(below));
        let read =
            |root: &Path, start: &Path| tree::Reader { root, skips: &skips, may_unlock: false }.read([start.into()]);
        let (above, name) = (real.parent().unwrap_or(&real), Path::new(real.file_name().unwrap_or_default()));
        let mut found =
            if real.is_dir() { read(&real, Path::new("")) } else { read(above, name) }.map_err(|error| fail(&error))?;
        for file in &mut found {
            let path = if real.is_dir() { inside.join(file.path.os()) } else { inside.clone() };
            file.path = path.into_os_string().into_vec().into();
        }
        if real.is_dir() && !inside.as_os_str().is_empty() {
            found.push(File {
                path: inside.as_os_str().as_bytes().into(),
                mode: sandrill_replay::Mode::FOLDER,
                content: Data::default(),
            });
        }
        files.extend(found);
    }
    Ok(tree::completed(files))
}

/// The files and the folders here that a command names, as an argument or in a line for a shell.
pub fn named_by(command: &[OsString]) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let is_gap = |byte: &u8| byte.is_ascii_whitespace() || b"'\"<>|;&()=,@".contains(byte);
    let parts = command.iter().flat_map(|word| word.as_bytes().split(is_gap)).map(OsStr::from_bytes);
    let words = command.iter().map(OsString::as_os_str).chain(parts).map(Path::new).filter(|word| word.is_relative());
    let mut paths: Vec<PathBuf> = words.filter_map(relative).filter(|path| path.is_file() || path.is_dir()).collect();
    paths.sort();
    paths.dedup();
    paths.into_iter().partition(|path| path.is_file())
}

/// A name alone takes its value from our own environment.
pub fn variable(given: &OsStr) -> Result<Data, Failure> {
    if given.as_bytes().contains(&b'=') {
        return Ok(given.as_bytes().into());
    }
    let unset = || {
        Failure::Usage(Diagnostic::new(
            format!("--env {0}: there is no such variable here", given.display()),
            format!("write {0}=value", given.display()),
        ))
    };
    let value = Some(given).filter(|name| !name.is_empty()).and_then(std::env::var_os).ok_or_else(unset)?;
    Ok([given.as_bytes(), b"=", value.as_bytes()].concat().into())
}

/// All of ours, if that is a file or a pipe.
pub fn stdin() -> Result<Data, Failure> {
    let fail = |why: String| Failure::Usage(diagnostic!("standard input cannot be recorded: {why}"));
    let Ok(own) = std::io::stdin().as_fd().try_clone_to_owned().map(std::fs::File::from) else {
        return Ok(Data::default());
    };
    if !own.metadata().is_ok_and(|found| found.is_file() || found.file_type().is_fifo()) {
        return Ok(Data::default());
    }
    let ((reading, ended), mut bytes) = (mpsc::channel::<()>(), Vec::new());
    let read = std::thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(Duration::from_secs(2)) == Err(mpsc::RecvTimeoutError::Timeout) {
                tell("sandrill: waiting for the end of standard input; add </dev/null if the call has none");
            }
        });
        let read = own.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        drop(reading);
        read
    });
    match read.map_err(|error| fail(error.to_string()))? {
        ..=MAX_BYTES => Ok(bytes.into()),
        _ => Err(fail("it is over the limit of 64 MiB".into())),
    }
}
