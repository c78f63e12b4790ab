//! Finds and runs the host's programs.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use super::error::BuildError;

/// Also looks in the system's folders, since a user's PATH may lack `/sbin`.
pub fn find(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(["/usr/bin", "/bin", "/usr/sbin", "/sbin"].map(PathBuf::from))
        .map(|folder| folder.join(program))
        .find(|path| path.is_absolute() && path.is_file())
}

pub fn command(program: &str, package: &str) -> Result<Command, BuildError> {
    let path =
        find(program).ok_or_else(|| BuildError::NoProgram { program: program.into(), package: package.into() })?;
    let mut command = Command::new(path);
    command.env("LC_ALL", "C").stdin(Stdio::null());
    Ok(command)
}

pub fn run(command: &mut Command) -> io::Result<Output> {
    let output =
        command.output().map_err(|error| io::Error::other(format!("{}: {error}", command.get_program().display())))?;
    if output.status.success() { Ok(output) } else { Err(complaint(&output)) }
}

/// Why a program failed, on one line: apt's errors where there are any, else the last that it said.
pub fn complaint(output: &Output) -> io::Error {
    const MAX_LINES: usize = 3;
    let text = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let mut lines: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("E: ")).take(MAX_LINES).collect();
    if lines.is_empty() {
        lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).rev().take(MAX_LINES).collect();
        lines.reverse();
    }
    io::Error::other(if lines.is_empty() { output.status.to_string() } else { lines.join("; ") })
}
