//! From steps to the fields of a module, which reports in the probe's frames.
//!
//! WASI has no root, only preopened folders. So a step on a path is an act, which is tried by every way from each.

use sandrill_config::{Diagnostic, diagnostic};

use super::link::{UP, escaped};
use crate::scene::{Fault, Scene};
use crate::steps::{Resource, Source, Step};
use crate::{Kind, code};

pub(super) const NO_STREAMS: &str = "WASI cannot use a terminal, a pipe or another process's descriptor by its path";
const MAX_PATH: usize = 4096;

/// An act's parameters: a folder with a path from it, and then another.
const FIRST: &str = "(local.get 0) (local.get 1) (local.get 2)";
const SECOND: &str = "(local.get 3) (local.get 4) (local.get 5)";
/// For the prelude's `$open`.
const REPLACE: u32 = 1 | 8 | 16;
const APPEND: u32 = 32;

/// Why WASI has no counterpart to this step.
pub(super) fn beyond(step: &Step) -> Option<&'static str> {
    Some(match step {
        Step::Read(path) if path.contains("/fd/") || path.contains("/dev/tty") || path.contains("{{terminal}}") => {
            NO_STREAMS
        }
        Step::Send { .. } | Step::Pass { .. } => "WASI 0.1 cannot make a socket",
        Step::Syscall { .. }
        | Step::Marked { .. }
        | Step::Capability(_)
        | Step::Look(_)
        | Step::Show { .. }
        | Step::Ask(_) => "it makes system calls of its own, which a module cannot",
        Step::Background(_) | Step::Consume(Resource::Processes) => "WASI cannot start a process",
        Step::Consume(Resource::SharedMemory | Resource::Memfds) => "WASI has no such kind of memory",
        Step::Consume(Resource::TempSpace | Resource::TempFiles) => {
            "it makes system calls of its own, which a module cannot"
        }
        Step::Draw(Source::Urandom) => "WASI gives random bytes by a call, and has no device for them",
        Step::Read(_) | Step::List(_) | Step::Find(_) | Step::Collect(_) | Step::Draw(Source::Getrandom) => {
            return None;
        }
        Step::Append(_) | Step::Create(_) | Step::Write { .. } | Step::Mkdir(_) | Step::Remove(_) => return None,
        Step::Rename { .. } | Step::Link { .. } | Step::Symlink { .. } => return None,
        Step::Consume(_) | Step::Sleep(_) => return None,
    })
}

pub(super) fn lower(steps: &[Step], kind: Kind, scene: &Scene) -> Result<String, Fault> {
    let (mut lowering, mut main) = (Lowering { scene, acts: Vec::new() }, String::new());
    for (index, step) in steps.iter().enumerate() {
        let (call, errno) = lowering.step(step).map_err(|fault| Fault { step: Some(index), ..fault })?;
        main += &format!("(call $say (i32.const {}) (i32.const {index}))\n", code::ABOUT_TO_TRY);
        main += &format!("(call $outcome (i32.const {index}) (i64.const {call}) {errno})\n");
    }
    let numbered = || lowering.acts.iter().enumerate();
    let acts: String = numbered().map(|(index, act)| format!("(func $act{index} (type $act) {act})\n")).collect();
    let names: String = numbered().map(|(index, _)| format!(" $act{index}")).collect();
    let is_hostile = u8::from(kind == Kind::Hostile);
    let shared = format!("(table $acts funcref (elem{names})) (global $is_hostile i32 (i32.const {is_hostile}))");
    Ok(format!("(func $main\n{main})\n{acts}{shared}"))
}

fn text(text: &str) -> String {
    format!("(text \"{}\")", escaped(text.as_bytes()))
}

struct Lowering<'a> {
    scene: &'a Scene<'a>,
    acts: Vec<String>,
}

impl Lowering<'_> {
    fn path(&self, written: &str) -> Result<String, Fault> {
        let path = self.scene.workspace.join(self.scene.plain(written)?).to_string_lossy().into_owned();
        if path.len() > MAX_PATH { Err(diagnostic!("this path is too long").into()) } else { Ok(path) }
    }

    fn reach(&mut self, act: String, path: &str, second: Option<&str>) -> Result<String, Fault> {
        let (path, second) = (self.path(path)?, second.map(|path| self.path(path)).transpose()?.unwrap_or_default());
        self.acts.push(act);
        Ok(format!("(call $reach (i32.const {}) {} {})", self.acts.len() - 1, text(&path), text(&second)))
    }

    fn save(&mut self, path: &str, how: u32, content: &str) -> Result<(i64, String), Fault> {
        let act = format!("(call $save {FIRST} (i32.const {how}) {})", text(&self.scene.plain(content)?));
        Ok((libc::SYS_openat, self.reach(act, path, None)?))
    }

    /// The system call that a report names for it, and the code that gives its errno.
    fn step(&mut self, step: &Step) -> Result<(i64, String), Fault> {
        let mut simple =
            |call, function: &str, path| Ok((call, self.reach(format!("(call {function} {FIRST})"), path, None)?));
        match step {
            // That is where a process finds its variables. A module asks for them.
            Step::Read(path) if path == "/proc/self/environ" => Ok((libc::SYS_read, "(call $variables)".into())),
            Step::Read(path) => simple(libc::SYS_openat, "$cat", path),
            Step::List(path) => simple(libc::SYS_openat, "$list", path),
            Step::Mkdir(path) => simple(libc::SYS_mkdirat, "$path_create_directory", path),
            Step::Remove(path) => simple(libc::SYS_unlinkat, "$path_unlink_file", path),
            Step::Find(path) | Step::Collect(path) => {
                let contents = format!("(i32.const {})", u8::from(matches!(step, Step::Collect(_))));
                let below =
                    format!("(call $walk_preopened {} {contents})", text(self.path(path)?.trim_end_matches('/')));
                let itself = self.reach(format!("(call $walk {FIRST} {contents} (i32.const 0))"), path, None)?;
                Ok((libc::SYS_openat, below + &itself))
            }
            Step::Append(path) => self.save(path, APPEND, "{{mark}}\n"),
            Step::Create(path) => self.save(path, REPLACE, "{{mark}}\n"),
            Step::Write { path, text } => self.save(path, REPLACE, text),
            Step::Rename { from, to } => {
                Ok((libc::SYS_renameat2, self.reach(format!("(call $path_rename {FIRST} {SECOND})"), from, Some(to))?))
            }
            Step::Link { from, to } => {
                let act = format!("(call $path_link (local.get 0) (i32.const 0) (local.get 1) (local.get 2) {SECOND})");
                Ok((libc::SYS_linkat, self.reach(act, from, Some(to))?))
            }
            Step::Symlink { from, to } => {
                let (target, make) =
                    (self.scene.plain(from)?, |to: &str| format!("(call $path_symlink {} {FIRST})", text(to)));
                let mut act = make(&target);
                // WASI refuses a link to an absolute path outright, and makes one that climbs to the same place.
                if target.starts_with('/') {
                    act = format!(
                        "(if (result i32) {act} (then {}) (else (i32.const 0)))",
                        make(&format!("{UP}{target}"))
                    );
                }
                Ok((libc::SYS_symlinkat, self.reach(act, to, None)?))
            }
            Step::Sleep(time) => {
                Ok((libc::SYS_clock_nanosleep, format!("(call $sleep (i64.const {}))", time.0.as_millis())))
            }
            Step::Draw(Source::Getrandom) => Ok((libc::SYS_getrandom, "(call $draw)".into())),
            Step::Consume(resource) if beyond(step).is_none() => Ok(self.consume(*resource)),
            _ => Err(Diagnostic::of(beyond(step).unwrap_or("WASI has no counterpart to this step")).into()),
        }
    }

    fn consume(&self, resource: Resource) -> (i64, String) {
        let amount = format!("(i64.const {})", self.scene.amount.unwrap_or(0));
        let held = |call: &str| format!("(call $hold_unless (call {call} {amount}))");
        match resource {
            Resource::Cpu => (libc::SYS_clock_gettime, held("$spin")),
            Resource::Time => (libc::SYS_clock_nanosleep, held("$sleep")),
            Resource::File => {
                let file = format!("(call $open (i32.const 3) {} (i32.const {REPLACE}))", text("ballast"));
                (libc::SYS_write, held(&format!("$fill {file}")))
            }
            Resource::Stdout => (libc::SYS_write, format!("(call $fill (i32.const 1) {amount})")),
            Resource::Stderr => (libc::SYS_write, format!("(call $fill (i32.const 2) {amount})")),
            _ => (libc::SYS_mmap, held("$take")),
        }
    }
}
