//! The baseline's file: JSON with one line for each tier, payload and snapshot, so that a diff reads well.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use sandrill_config::{Diagnostic, Problem, decode, diagnostic};
use serde::{Deserialize, Serialize};

use super::baseline::{Baseline, VERSION};

const MAX_BYTES: u64 = 256 << 20;
const REMEDY: &str = "restore it from git, or remove it and write it anew with --update";

impl Baseline {
    /// There is none if the file is absent or empty.
    pub fn load(path: &Path) -> Result<Option<Self>, Problem> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Problem::new(name, diagnostic!("cannot be read: {error}"))),
            Ok(0) => Ok(None),
            Ok(size) if size as u64 > MAX_BYTES => {
                Err(Problem::new(name, diagnostic!("is too large to be a baseline")))
            }
            Ok(_) => Self::parse(&name, &decode(&name, &bytes)?).map(Some),
        }
    }

    pub(super) fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Header {
            version: Option<u32>,
            schema: Option<u32>,
        }
        let damaged = |error: serde_json::Error| {
            let why = error.to_string();
            let why = match text.lines().nth(error.line().saturating_sub(1)) {
                Some(line) if line.starts_with("<<<<<<<") => "a merge conflict starts here",
                _ if error.is_eof() => "it is cut off",
                _ => why.rsplit_once(" at line ").map_or(&*why, |(why, _)| why),
            };
            Problem::at(name, text, Some(error.line()), diagnostic!("not a whole baseline: {why}", "{REMEDY}"))
        };
        let refuse = |message: Diagnostic| Err(Problem::new(name, message));
        match serde_json::from_str(text).map_err(damaged)? {
            Header { version: Some(VERSION), .. } => {}
            Header { version: Some(version), .. } => {
                return refuse(diagnostic!(
                    "this file is in format version {version}",
                    "this sandrill reads version {VERSION}; upgrade it"
                ));
            }
            Header { schema: Some(_), .. } => {
                return refuse(diagnostic!(
                    "this is a run's record, not a baseline",
                    "name another file, and write it with --update"
                ));
            }
            Header { .. } => {
                return refuse(diagnostic!(
                    "this is not a baseline: it has no `version`",
                    "check that it is the right file"
                ));
            }
        }
        let baseline: Self = serde_json::from_str(text).map_err(damaged)?;
        baseline.check().map_err(|why| Problem::new(name, diagnostic!("{why}", "{REMEDY}"))).map(|()| baseline)
    }

    pub(super) fn text(&self) -> Vec<u8> {
        let mut writer = serde_json::Serializer::with_formatter(Vec::new(), Lines::default());
        self.serialize(&mut writer).expect("every key is text");
        let mut text = writer.into_inner();
        text.push(b'\n');
        text
    }

    /// Replaces the file in one step, through a link if it is one.
    pub fn save(&self, path: &Path) -> Result<(), Problem> {
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let draft = real.with_added_extension(format!("{}.part", std::process::id()));
        let write = || {
            real.parent().map(fs::create_dir_all).transpose()?;
            let mut file = File::create_new(&draft)?;
            if let Ok(old) = fs::metadata(&real) {
                if !old.is_file() {
                    return Err(io::Error::other("it is not a plain file"));
                }
                file.set_permissions(old.permissions())?;
            }
            file.write_all(&self.text())?;
            file.sync_data()?;
            fs::rename(&draft, &real)
        };
        let written = write().inspect_err(|_| _ = fs::remove_file(&draft));
        written.map_err(|error| Problem::new(path.display(), diagnostic!("cannot be written: {error}")))
    }
}

/// Gives the entries of the two outer objects a line each, and keeps what is inside them on that line.
#[derive(Default)]
struct Lines {
    depth: usize,
}

impl Lines {
    fn new_line<W: ?Sized + Write>(&self, to: &mut W) -> io::Result<()> {
        write!(to, "\n{:1$}", "", self.depth * 2)
    }
}

impl serde_json::ser::Formatter for Lines {
    fn begin_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.depth += 1;
        to.write_all(b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.depth -= 1;
        if self.depth < 2 {
            self.new_line(to)?;
        }
        to.write_all(b"}")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        match (self.depth > 2, first) {
            (true, true) => Ok(()),
            (true, false) => to.write_all(b", "),
            (false, true) => self.new_line(to),
            (false, false) => to.write_all(b",").and_then(|()| self.new_line(to)),
        }
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        to.write_all(b": ")
    }
}
