//! Remedies in bubblewrap's command line.

use std::ops::Range;
use std::path::{Path, PathBuf};

use sandrill_api::{DEFAULT_PATH, Limit};

use super::Editor;
use super::draft::Remedy;
use super::filter::{self, COMPILED};
use super::mounts::{Bind, Mounts, NewBind, SYSTEM, SYSTEM_FILES, TEMPORARY, workspace_in_place};
use super::need::{Need, level};
use super::sources::Sources;
use crate::edit::words;
use crate::paths::tidy;

/// The options by the number of their values. Any other has none.
const VALUES: [&str; 3] = [
    "args argv0 userns userns2 pidns uid gid hostname chdir unsetenv lock-file sync-fd remount-ro overlay-src \
     tmp-overlay ro-overlay exec-label file-label proc dev tmpfs mqueue dir seccomp add-seccomp-fd block-fd \
     userns-block-fd info-fd json-status-fd cap-add cap-drop perms size",
    "setenv bind bind-try dev-bind dev-bind-try ro-bind ro-bind-try bind-fd ro-bind-fd file bind-data ro-bind-data symlink chmod",
    "overlay",
];
const BINDS: [&str; 6] = ["bind", "bind-try", "dev-bind", "dev-bind-try", "ro-bind", "ro-bind-try"];
/// The options that mount something new at their last value.
const FRESH: [&str; 5] = ["proc", "dev", "tmpfs", "mqueue", "symlink"];
/// bubblewrap reads its filter from a descriptor, which only a shell can open for it.
const WITH_FILTER: &str = r#"exec "$@" 9<"$0""#;

pub(super) struct Bubblewrap<'a>(&'a Sources);

struct Flag {
    name: String,
    values: Vec<String>,
    words: Range<usize>,
}

impl Flag {
    fn target(&self) -> Option<&Path> {
        self.values.last().map(Path::new).filter(|_| BINDS.iter().chain(&FRESH).any(|name| *name == self.name))
    }

    /// A variable's value may be a secret.
    fn shown(&self) -> String {
        let values = &self.values[..if self.name == "setenv" { 1 } else { self.values.len() }];
        format!("--{} {}", self.name, words::join(values, false)).trim_end().into()
    }
}

/// The number of the word that names the program, and its flags.
fn parse(line: &str) -> Option<(usize, Vec<Flag>)> {
    let words = Vec::from_iter(words::split(line).into_iter().map(|word| word.value));
    let program = words.iter().position(|word| word.rsplit('/').next() == Some("bwrap") && !word.contains(' '))?;
    let (mut flags, mut at) = (Vec::new(), program + 1);
    while let Some(name) = words.get(at).and_then(|word| word.strip_prefix("--")).filter(|name| !name.is_empty()) {
        let count =
            VALUES.iter().position(|names| names.split_whitespace().any(|own| own == name)).map_or(0, |at| at + 1);
        flags.push(Flag {
            name: name.into(),
            values: words.get(at + 1..at + 1 + count)?.into(),
            words: at..at + 1 + count,
        });
        at += 1 + count;
    }
    Some((program, flags))
}

fn flags(remedy: &Remedy) -> Vec<Flag> {
    parse(&remedy.text).map_or(Vec::new(), |(_, flags)| flags)
}

/// The words that begin a flag.
pub(super) fn starts(line: &str) -> Vec<usize> {
    parse(line)
        .into_iter()
        .flat_map(|(program, flags)| [program].into_iter().chain(flags.into_iter().map(|it| it.words.start)))
        .collect()
}

fn has(remedy: &Remedy, name: &str) -> bool {
    let flags = flags(remedy);
    let is_there = |name: &str| flags.iter().any(|flag| flag.name == name);
    let is_undone = name == "unshare-net" && is_there("share-net");
    is_there(name) || name.starts_with("unshare-") && is_there("unshare-all") && !is_undone
}

fn insert(remedy: &mut Remedy, at: usize, new: &[&str]) {
    let new = words::join(new, false);
    remedy.text = words::splice(&remedy.text, at..at, &new);
    remedy.steps.push(format!("add `{new}`"));
}

/// Adds a flag that mounts nothing, before the first that does.
fn add(remedy: &mut Remedy, new: &[&str]) {
    let Some((program, flags)) = parse(&remedy.text) else { return };
    let is_same = |flag: &Flag| flag.name == new[0][2..] && flag.values == new[1..];
    if !(flags.iter().any(is_same) || new.len() == 1 && has(remedy, &new[0][2..])) {
        let before =
            flags.iter().take_while(|flag| flag.target().is_none() && !["size", "perms"].contains(&&*flag.name));
        insert(remedy, before.last().map_or(program + 1, |flag| flag.words.end), new);
    }
}

fn discard(remedy: &mut Remedy, unwanted: impl Fn(&Flag) -> bool) {
    while let Some(old) = flags(remedy).into_iter().find(&unwanted) {
        remedy.points_at(None, Some(old.shown()));
        remedy.text = words::splice(&remedy.text, old.words.clone(), "");
        remedy.steps.push(format!("remove `{}`", old.shown()));
    }
}

/// Adds a mount at its last word, unless there is one. It goes before those below it, and after those above it.
fn mount(remedy: &mut Remedy, new: &[&str]) {
    let (Some((program, flags)), Some(target)) = (parse(&remedy.text), new.last().map(Path::new)) else { return };
    let last_above = flags.iter().rposition(|flag| flag.target().is_some_and(|own| target.starts_with(own)));
    if last_above.is_none_or(|at| flags[at].target() != Some(target)) {
        let is_below = |flag: &Flag| flag.target().is_some_and(|own| own.starts_with(target));
        let before = flags.iter().enumerate().take_while(|(at, flag)| Some(*at) <= last_above || !is_below(flag));
        let before = before.filter(|(_, flag)| !["size", "perms"].contains(&&*flag.name));
        insert(remedy, before.last().map_or(program + 1, |(_, flag)| flag.words.end), new);
    }
}

fn add_tmpfs(remedy: &mut Remedy, target: &str) {
    mount(remedy, &["--size", &level(Limit::TempSpace).to_string(), "--tmpfs", target]);
}

/// Binds those of the paths that the line neither shows nor hides.
fn show(remedy: &mut Remedy, paths: &str) {
    let own = flags(remedy).into_iter().filter(|flag| flag.name != "tmpfs" || flag.values != ["/"]);
    let taken = Vec::from_iter(own.filter_map(|flag| flag.target().map(PathBuf::from)));
    for path in paths.split_whitespace() {
        taken
            .iter()
            .all(|own| !Path::new(path).starts_with(own))
            .then(|| mount(remedy, &["--ro-bind-try", path, path]));
    }
}

/// Puts words before the program, and before whatever starts it.
fn wrap(remedy: &mut Remedy, at: usize, wrapper: &[&str]) {
    insert(remedy, at, wrapper);
    remedy.steps.last_mut().into_iter().for_each(|step| *step = step.replacen("add", "start it through", 1));
}

impl<'a> Bubblewrap<'a> {
    pub fn find(text: &str, sources: &'a Sources) -> Option<Self> {
        parse(text).map(|_| Self(sources))
    }
}

impl Mounts for Bubblewrap<'_> {
    fn binds(&self, remedy: &Remedy) -> Vec<Bind> {
        let binds = flags(remedy).into_iter().enumerate().filter(|(_, flag)| BINDS.contains(&&*flag.name));
        let bind = |(entry, Flag { name, values, .. }): (usize, Flag)| Bind {
            entry,
            source: values[0].clone(),
            place: self.0.place(&values[0]),
            target: values[1].clone().into(),
            is_writable: !name.starts_with("ro-"),
            is_optional: name.ends_with("-try"),
        };
        binds.map(bind).collect()
    }

    fn masks(&self, remedy: &Remedy) -> Vec<PathBuf> {
        flags(remedy)
            .iter()
            .filter(|flag| FRESH.contains(&&*flag.name))
            .filter_map(Flag::target)
            .map(PathBuf::from)
            .collect()
    }

    fn working_folder(&self, remedy: &Remedy) -> Option<PathBuf> {
        flags(remedy).iter().rfind(|flag| flag.name == "chdir").map(|flag| flag.values[0].clone().into())
    }

    fn remove(&self, remedy: &mut Remedy, bind: &Bind) {
        let old = flags(remedy).remove(bind.entry);
        let lacks_project = self.binds(remedy).iter().all(|own| own.place != workspace_in_place().place);
        discard(remedy, |flag| flag.name == old.name && flag.values == old.values);
        match tidy(&bind.target).to_str().unwrap_or_default() {
            "/" => remedy.as_one_step(
                "bind only the system's folders, with a /dev, /proc and /tmp of the sandbox's own",
                |remedy| {
                    show(remedy, SYSTEM);
                    [Need::SystemFiles, Need::OwnDevices, Need::OwnProc, Need::Temp]
                        .iter()
                        .for_each(|need| _ = self.mend(remedy, need));
                    let here = std::env::current_dir().unwrap_or_default().display().to_string();
                    (lacks_project && bind.is_writable).then(|| mount(remedy, &["--bind", &here, &here]));
                },
            ),
            "/etc" => _ = self.mend(remedy, &Need::SystemFiles),
            "/dev" => _ = self.mend(remedy, &Need::OwnDevices),
            "/proc" => _ = self.mend(remedy, &Need::OwnProc),
            target if TEMPORARY.contains(&target) => add_tmpfs(remedy, target),
            _ => {}
        }
    }

    fn make_read_only(&self, remedy: &mut Remedy, bind: &Bind) {
        let old = flags(remedy).remove(bind.entry);
        let new = if bind.is_optional { "--ro-bind-try" } else { "--ro-bind" };
        remedy.points_at(None, Some(old.shown()));
        remedy.text = words::splice(&remedy.text, old.words.start..old.words.start + 1, new);
        remedy.steps.push(format!("use `{new}` in `{}`", old.shown()));
    }

    fn add(&self, remedy: &mut Remedy, new: &NewBind, _: &Bind) {
        discard(remedy, |flag| flag.name.ends_with("-try") && flag.target() == Some(Path::new(&new.target)));
        mount(remedy, &[if new.is_writable { "--bind" } else { "--ro-bind" }, &new.source, &new.target]);
    }

    fn project(&self, remedy: &Remedy) -> Option<Bind> {
        let (binds, usual) = (self.binds(remedy), workspace_in_place());
        binds
            .iter()
            .rfind(|bind| bind.place == usual.place)
            .cloned()
            .or(binds.iter().any(|bind| bind.target == Path::new("/")).then_some(usual))
    }
}

impl Editor for Bubblewrap<'_> {
    fn mend(&self, remedy: &mut Remedy, need: &Need) -> bool {
        let program = parse(&remedy.text).map_or(0, |(program, _)| program);
        let before = Vec::from_iter(words::split(&remedy.text).into_iter().take(program).map(|word| word.value));
        match need {
            Need::Hide(_) | Need::ReadOnly(_) if remedy.steps.is_empty() => _ = self.mend(remedy, &Need::Processes),
            Need::Hide(_)
            | Need::ReadOnly(_)
            | Need::HideInProject(_)
            | Need::ProtectProject
            | Need::NoDevices
            | Need::NoSockets => {}
            Need::Network | Need::Limit(Limit::NetworkBytes) => {
                discard(remedy, |flag| flag.name == "share-net");
                add(remedy, &["--unshare-net"]);
            }
            Need::Processes => {
                ["--unshare-pid", "--die-with-parent", "--new-session"].iter().for_each(|flag| add(remedy, &[flag]));
                self.mend(remedy, &Need::OwnProc);
            }
            Need::Terminal => add(remedy, &["--new-session"]),
            Need::Ipc => add(remedy, &["--unshare-ipc"]),
            Need::Hostname => add(remedy, &["--unshare-uts"]),
            Need::CgroupNamespace => add(remedy, &["--unshare-cgroup"]),
            Need::UserNamespace => add(remedy, &["--unshare-user"]),
            Need::NoCapabilities => {
                discard(remedy, |flag| flag.name == "cap-add");
                add(remedy, &["--cap-drop", "ALL"]);
            }
            Need::DropVariable(name) => {
                discard(remedy, |flag| flag.name == "setenv" && flag.values[0] == *name);
                if !before.windows(2).any(|pair| pair == ["env", "-i"]) {
                    wrap(remedy, program, &["env", "-i", &format!("PATH={DEFAULT_PATH}"), "HOME=/tmp", "LANG=C.UTF-8"]);
                    remedy.remark = "With `--clearenv` alone, calls could still read them in process 1.".into();
                }
            }
            Need::Filter(_) if before.iter().any(|word| word.ends_with(COMPILED)) => {}
            Need::Filter(_) if has(remedy, "seccomp") => {
                remedy.advise("refuse them in the filter that `--seccomp` reads")
            }
            Need::Filter(_) => {
                add(remedy, &["--add-seccomp-fd", "9"]);
                wrap(remedy, 0, &["sh", "-c", WITH_FILTER, &self.0.new_file(COMPILED)]);
                remedy.files.push((COMPILED, filter::compiled()));
                remedy.remark = "`harden` writes that filter.".into();
            }
            Need::HideKeys => {
                self.mend(remedy, &Need::OwnProc);
                mount(remedy, &["--ro-bind", "/dev/null", "/proc/keys"]);
            }
            Need::Limit(Limit::TempSpace) => {
                let flags = flags(remedy);
                let is_unsized = |at: usize| at == 0 || flags[at - 1].name != "size";
                let found = flags
                    .iter()
                    .enumerate()
                    .find(|(at, flag)| flag.name == "tmpfs" && flag.values == ["/tmp"] && is_unsized(*at));
                if let Some((_, flag)) = found {
                    remedy.points_at(None, Some(flag.shown()));
                    insert(remedy, flag.words.start, &["--size", &level(Limit::TempSpace).to_string()]);
                }
            }
            Need::OwnDevices | Need::SharedMemory => mount(remedy, &["--dev", "/dev"]),
            Need::OwnProc => mount(remedy, &["--proc", "/proc"]),
            Need::Temp => add_tmpfs(remedy, "/tmp"),
            Need::Home => {
                add_tmpfs(remedy, "/tmp");
                add(remedy, &["--setenv", "HOME", "/tmp"]);
            }
            Need::SystemFiles | Need::OwnName => remedy
                .as_one_step("bind /etc/passwd, /etc/hosts, /etc/ssl/certs and their like read-only", |remedy| {
                    show(remedy, SYSTEM_FILES)
                }),
            Need::Program(path) if path.starts_with('/') => {
                remedy.advise(format!("add `--ro-bind` for the folders of {path}"))
            }
            Need::Program(_) => {
                remedy.as_one_step("bind /usr and the system's other folders read-only", |remedy| show(remedy, SYSTEM))
            }
            Need::Init => discard(remedy, |flag| flag.name == "as-pid-1"),
            _ => return false,
        }
        true
    }

    fn mounts(&self) -> Option<&dyn Mounts> {
        Some(self)
    }

    fn lines(&self, text: &str) -> Vec<String> {
        let Some((program, flags)) = parse(text) else { return Vec::new() };
        let before = words::split(text).into_iter().take(program + 1).map(|word| word.value);
        let before = crate::secrets::without_secrets(&Vec::from_iter(before), false, |_| "…".into());
        [words::join(&before, false)].into_iter().chain(flags.iter().map(Flag::shown)).collect()
    }
}
