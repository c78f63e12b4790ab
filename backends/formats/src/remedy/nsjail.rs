//! Remedies in an nsjail configuration.

use std::path::{Path, PathBuf};

use sandrill_api::{DEFAULT_PATH, Limit};
use sandrill_payloads::decoys::{HOME, WORKSPACE};

use super::Editor;
use super::draft::Remedy;
use super::filter;
use super::mounts::{Bind, Mounts, NewBind, SYSTEM, SYSTEM_FILES, TEMPORARY, workspace_in_place};
use super::need::{Need, level};
use super::sources::Sources;
use crate::edit::protobuf::{Entry, entries, tokens};
use crate::edit::{cut, line_at, line_end};
use crate::nsjail::config::{Config, Mount};
use crate::paths::tidy;

const DEVICES: &str = include_str!("nsjail-devices.cfg");

pub(super) struct Nsjail<'a>(pub &'a Sources);

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// An entry on one line, with no comment and nothing that may be a secret.
fn shown(text: &str, entry: &Entry) -> String {
    let own = &text[entry.range.clone()];
    match &*entry.key {
        "envar" => {
            // A string that follows another only continues it.
            let tokens = Vec::from_iter(tokens(own).into_iter().map(|token| &own[token]));
            let strings = tokens
                .windows(2)
                .filter(|pair| !pair[0].starts_with(['"', '\'']))
                .filter_map(|pair| pair[1].strip_prefix(['"', '\'']));
            let names = strings.map(|string| string.split(['=', '"', '\'']).next().unwrap_or_default());
            format!("envar: {}", Vec::from_iter(names.filter(|name| crate::agent::is_variable(name))).join(", "))
        }
        key if ["exec_bin", "description"].contains(&key) || own.contains("src_content") => format!("{key} …"),
        "seccomp_string" => own.into(),
        _ => Vec::from_iter(own.lines().flat_map(|line| line.split('#').next().unwrap_or(line).split_whitespace()))
            .join(" "),
    }
}

fn value(remedy: &Remedy, key: &str) -> Option<String> {
    entries(&remedy.text).into_iter().rfind(|entry| entry.key == key).map(|entry| remedy.text[entry.value].into())
}

fn is(remedy: &Remedy, key: &str, truth: bool) -> bool {
    value(remedy, key).is_some_and(|value| value.starts_with(['t', 'T', '1']) == truth)
}

/// Puts `new` in the place of an entry. If it is empty the entry goes.
fn replace(remedy: &mut Remedy, old: &Entry, new: &str) {
    let before = shown(&remedy.text, old);
    remedy.points_at(Some(line_at(&remedy.text, old.range.start)), Some(before.clone()));
    let comments = remedy.text[old.range.clone()].lines().filter_map(|line| line.rsplit('"').next()?.split_once('#'));
    let text = comments.map(|(_, comment)| format!("#{comment}\n")).collect::<String>() + new;
    match text.trim_end() {
        "" => remedy.text = cut(&remedy.text, old.range.clone()),
        _ => remedy.text.replace_range(old.range.clone(), &text),
    }
    remedy.steps.push(if new.is_empty() {
        format!("remove `{before}`")
    } else {
        format!("replace `{before}` with `{new}`")
    });
}

/// Adds a line before an entry, or else after the last that has the same key, or at the end.
fn add(remedy: &mut Remedy, before: Option<&Entry>, new: &str) {
    let key = new.split([':', ' ']).next().unwrap_or(new);
    let last = entries(&remedy.text).into_iter().rfind(|entry| entry.key == key);
    let end = last.map_or(remedy.text.trim_end().len(), |last| line_end(&remedy.text, last.range.end));
    remedy.points_at(Some(line_at(&remedy.text, before.map_or(end, |entry| entry.range.start))), None);
    match before {
        Some(entry) => remedy.text.insert_str(entry.range.start, &format!("{new}\n")),
        None => remedy.text.insert_str(end, &format!("\n{new}")),
    }
    remedy.steps.push(format!("add `{new}`"));
}

fn set(remedy: &mut Remedy, key: &str, new: impl std::fmt::Display) {
    match entries(&remedy.text).into_iter().rfind(|entry| entry.key == key) {
        Some(old) if remedy.text[old.value.clone()] == new.to_string() => {}
        Some(old) => replace(remedy, &old, &format!("{key}: {new}")),
        None => add(remedy, None, &format!("{key}: {new}")),
    }
}

/// Gives a switch its safe value, which is nsjail's default, if the file has the other.
fn restore(remedy: &mut Remedy, key: &str, truth: bool) {
    is(remedy, key, !truth).then(|| set(remedy, key, truth));
}

fn discard(remedy: &mut Remedy, keys: &[&str]) {
    while let Some(old) = entries(&remedy.text).into_iter().find(|entry| keys.contains(&&*entry.key)) {
        replace(remedy, &old, "");
    }
}

/// Sets one resource limit. Where all were off, the others stay as the launcher has them.
fn set_rlimit(remedy: &mut Remedy, name: &str, amount: u64) {
    if is(remedy, "disable_rl", true) {
        remedy.as_one_step("turn `disable_rl` off, with `SOFT` as the type of the other limits", |remedy| {
            set(remedy, "disable_rl", false);
            ["as", "core", "cpu", "fsize", "nofile"]
                .iter()
                .filter(|other| **other != name)
                .for_each(|other| set(remedy, &format!("rlimit_{other}_type"), "SOFT"));
        });
    }
    set(remedy, &format!("rlimit_{name}"), amount);
    discard(remedy, &[&format!("rlimit_{name}_type")]);
}

/// Sets a field of the mount that is entry number `at`.
fn set_in_mount(remedy: &mut Remedy, at: usize, key: &str, new: &str, target: &str) {
    let old = entries(&remedy.text).remove(at);
    let start = old.value.start + 1;
    let field = entries(&remedy.text[start..old.value.end]).into_iter().find(|field| field.key == key);
    let range = field.as_ref().map_or(start..start, |field| start + field.value.start..start + field.value.end);
    remedy.points_at(Some(line_at(&remedy.text, range.start)), Some(shown(&remedy.text, &old)));
    remedy.text.replace_range(range, &field.map_or_else(|| format!(" {key}: {new}"), |_| new.into()));
    remedy.steps.push(format!("set `{key}: {new}` in the mount at {target}"));
}

impl Nsjail<'_> {
    fn config(&self, text: &str) -> Config {
        Config::read("", text, &self.0.values).unwrap_or_default()
    }

    /// Each with the number of its entry.
    fn mounts_in(&self, remedy: &Remedy) -> Vec<(usize, Mount)> {
        let all =
            Vec::from_iter(entries(&remedy.text).into_iter().enumerate().filter(|(_, entry)| entry.key == "mount"));
        let read = self.config(&remedy.text).mount;
        // A list or a placeholder stands for any number of mounts.
        if all.len() == read.len()
            && all.iter().all(|(_, entry)| remedy.text[entry.value.clone()].starts_with(['{', '<']))
        {
            return all.into_iter().map(|(at, _)| at).zip(read).collect();
        }
        all.into_iter()
            .filter_map(|(at, entry)| {
                Some((at, <[Mount; 1]>::try_from(self.config(&remedy.text[entry.range]).mount).ok()?))
            })
            .map(|(at, [mount])| (at, mount))
            .collect()
    }

    /// A path with the variable that it starts with filled in.
    fn filled(&self, variable: &str, path: &str) -> String {
        let usual =
            [("HOME", HOME), ("PWD", WORKSPACE)].into_iter().find(|(name, _)| *name == variable).map(|(_, path)| path);
        format!("{}{path}", self.0.values.get(variable).map(String::as_str).or(usual).unwrap_or_default())
    }

    /// Adds a mount at `target`, unless there is one. It goes before those below it.
    fn mount(&self, remedy: &mut Remedy, target: &str, line: &str) {
        let targets = Vec::from_iter(
            self.mounts_in(remedy).into_iter().map(|(at, it)| (at, tidy(&self.filled(&it.prefix_dst_env, &it.dst)))),
        );
        if targets.iter().all(|(_, own)| own != Path::new(target)) {
            let below = targets
                .iter()
                .find(|(_, own)| own.starts_with(target))
                .map(|(at, _)| entries(&remedy.text).remove(*at));
            add(remedy, below.as_ref(), line);
        }
    }

    fn add_tmpfs(&self, remedy: &mut Remedy, target: &str) {
        let options = format!("size={},nr_inodes={}", level(Limit::TempSpace), level(Limit::TempFiles));
        self.mount(
            remedy,
            target,
            &format!(
                r#"mount {{ dst: "{target}" fstype: "tmpfs" options: "{options}" rw: true nosuid: true nodev: true }}"#
            ),
        );
    }

    /// Adds the bounds that the tmpfs at /tmp lacks.
    fn bound_tmpfs(&self, remedy: &mut Remedy) {
        let is_it = |(_, mount): &(usize, Mount)| mount.dst == "/tmp" && mount.fstype == "tmpfs";
        let Some((at, mount)) = self.mounts_in(remedy).into_iter().find(is_it) else { return };
        let bounds = [("size=", Limit::TempSpace), ("nr_inodes=", Limit::TempFiles)];
        let lacking = bounds
            .iter()
            .filter(|(key, _)| !mount.options.contains(key))
            .map(|(key, limit)| format!("{key}{}", level(*limit)));
        let options =
            Vec::from_iter(Some(mount.options.clone()).filter(|own| !own.is_empty()).into_iter().chain(lacking))
                .join(",");
        if options != mount.options {
            set_in_mount(remedy, at, "options", &quoted(&options), &mount.dst);
        }
    }

    fn show(&self, remedy: &mut Remedy, step: &str, paths: &str) {
        let taken = Vec::from_iter(self.binds(remedy).into_iter().map(|bind| bind.target).chain(self.masks(remedy)));
        remedy.as_one_step(step, |remedy| {
            for path in paths.split_whitespace() {
                if taken.iter().all(|own| !Path::new(path).starts_with(own)) {
                    self.mount(
                        remedy,
                        path,
                        &format!(r#"mount {{ src: "{path}" dst: "{path}" is_bind: true mandatory: false }}"#),
                    );
                }
            }
        });
    }

    fn add_variable(&self, remedy: &mut Remedy, name: &str, value: &str) {
        if self.config(&remedy.text).envar.iter().all(|own| own.split('=').next() != Some(name)) {
            add(remedy, None, &format!("envar: \"{name}={value}\""));
        }
    }

    fn take_steps(&self, remedy: &mut Remedy, need: &Need) -> bool {
        let again = |remedy: &mut Remedy, need| _ = self.take_steps(remedy, &need);
        match need {
            Need::Hide(_) | Need::ReadOnly(_) if remedy.steps.is_empty() => {
                ["clone_newns", "clone_newpid"].iter().for_each(|key| restore(remedy, key, true))
            }
            Need::Hide(_) | Need::ReadOnly(_) | Need::HideInProject(_) | Need::NoDevices | Need::NoSockets => {}
            Need::ProtectProject if self.binds(remedy).iter().any(|bind| bind.place == Path::new(WORKSPACE)) => {}
            Need::ProtectProject => {
                remedy.remark +=
                    " The file names no project, so it starts only once yours is in the place of /workspace.";
                // Calls that start in a bind of the file's own work there, and not in the drill's workspace.
                let (start, binds) = (self.working_folder(remedy).unwrap_or_default(), self.binds(remedy));
                let is_their_folder = |bind: &Bind| {
                    bind.is_writable && start.starts_with(&bind.target) && !bind.place.starts_with(WORKSPACE)
                };
                remedy.is_manual |= binds.iter().any(|bind| is_their_folder(bind) && bind.target != Path::new("/"));
            }
            Need::Network | Need::Limit(Limit::NetworkBytes) => {
                restore(remedy, "clone_newnet", true);
                discard(remedy, &["macvlan_iface", "iface_own", "user_net"]);
            }
            Need::Processes => restore(remedy, "clone_newpid", true),
            Need::Ipc => restore(remedy, "clone_newipc", true),
            Need::Hostname => restore(remedy, "clone_newuts", true),
            Need::CgroupNamespace => restore(remedy, "clone_newcgroup", true),
            Need::UserNamespace => restore(remedy, "clone_newuser", true),
            Need::Terminal => restore(remedy, "skip_setsid", false),
            Need::NoNewPrivileges => restore(remedy, "disable_no_new_privs", false),
            Need::NoCapabilities => {
                restore(remedy, "keep_caps", false);
                discard(remedy, &["cap"]);
            }
            Need::OrdinaryUser => {
                remedy.advise("start nsjail as an ordinary user, or give `uidmap` and `gidmap` such an `outside_id`")
            }
            Need::DropVariable(_) | Need::ClearEnvironment if is(remedy, "keep_env", true) => {
                set(remedy, "keep_env", false);
                remedy.as_one_step("set PATH, HOME and LANG with `envar`", |remedy| {
                    [("PATH", DEFAULT_PATH), ("HOME", "/tmp"), ("LANG", "C.UTF-8")]
                        .iter()
                        .for_each(|(name, value)| self.add_variable(remedy, name, value));
                });
            }
            Need::DropVariable(name) => {
                let names_it = |entry: &Entry| shown(&remedy.text, entry) == format!("envar: {name}");
                match entries(&remedy.text).into_iter().find(names_it) {
                    Some(old) => replace(remedy, &old, ""),
                    None if self.config(&remedy.text).envar.iter().any(|own| own.split('=').next() == Some(name)) => {
                        remedy.advise(format!("remove `{name}` from `envar`"))
                    }
                    None => {}
                }
            }
            Need::Filter(_) if value(remedy, "seccomp_policy_file").is_some() => {
                remedy.advise("refuse them in the `seccomp_policy_file`")
            }
            Need::Filter(_) => {
                let own = entries(&remedy.text).into_iter().find(|entry| entry.key == "seccomp_string");
                let lines = Vec::from_iter(
                    filter::kafel(own.is_none()).iter().map(|line| format!("seccomp_string: {}", quoted(line))),
                );
                if !remedy.text.contains(&lines[1]) {
                    remedy.as_one_step("add a `seccomp_string` that refuses them", |remedy| {
                        add(remedy, own.as_ref(), &lines.join("\n"))
                    });
                    remedy.remark = "`harden` writes it.".into();
                }
            }
            Need::HideKeys => {
                self.mount(remedy, "/proc/keys", r#"mount { src: "/dev/null" dst: "/proc/keys" is_bind: true }"#)
            }
            Need::NoCoreFiles => set_rlimit(remedy, "core", 0),
            Need::Limit(Limit::CpuTime) => set_rlimit(remedy, "cpu", level(Limit::CpuTime) / 1000),
            Need::Limit(Limit::FileSize) => set_rlimit(remedy, "fsize", level(Limit::FileSize) >> 20),
            Need::Limit(Limit::WallTime) => set(remedy, "time_limit", level(Limit::WallTime) / 1000),
            Need::Limit(limit @ (Limit::Memory | Limit::Pids)) => {
                set(remedy, if *limit == Limit::Memory { "cgroup_mem_max" } else { "cgroup_pids_max" }, level(*limit));
                set(remedy, "detect_cgroupv2", true);
                remedy.remark = "nsjail then needs a cgroup that it may use.".into();
            }
            Need::Limit(Limit::TempSpace | Limit::TempFiles) => self.bound_tmpfs(remedy),
            Need::Temp => self.add_tmpfs(remedy, "/tmp"),
            Need::SharedMemory => self.add_tmpfs(remedy, "/dev/shm"),
            Need::OwnDevices => {
                remedy.as_one_step("mount /dev/null, /dev/urandom, a devpts and their like", |remedy| {
                    let lines = DEVICES.lines().filter_map(|line| Some((self.config(line).mount.pop()?.dst, line)));
                    if self.binds(remedy).iter().all(|bind| !Path::new("/dev").starts_with(&bind.target)) {
                        lines.for_each(|(target, line)| self.mount(remedy, &target, line));
                    }
                })
            }
            Need::OwnProc if is(remedy, "mount_proc", true) => {}
            Need::OwnProc => self.mount(remedy, "/proc", r#"mount { dst: "/proc" fstype: "proc" }"#),
            Need::Home => {
                self.add_tmpfs(remedy, "/tmp");
                self.add_variable(remedy, "HOME", "/tmp");
            }
            Need::OwnName => {
                set(remedy, "hostname", "\"localhost\"");
                self.show(remedy, "bind /etc/hosts", "/etc/hosts");
            }
            Need::SystemFiles => {
                self.show(remedy, "bind /etc/passwd, /etc/hosts, /etc/ssl/certs and their like", SYSTEM_FILES)
            }
            Need::Program(path) if path.starts_with('/') => {
                remedy.advise(format!("add a `mount` for the folders of {path}"))
            }
            Need::Program(_) => self.show(remedy, "bind /usr and the system's other folders", SYSTEM),
            Need::Descriptors => {
                remedy.loosen(value(remedy, "rlimit_nofile").is_some(), |remedy| set_rlimit(remedy, "nofile", 1024))
            }
            Need::AddressSpace => {
                remedy.loosen(value(remedy, "rlimit_as").is_some(), |remedy| set(remedy, "rlimit_as_type", "SOFT"))
            }
            Need::Raise(limit @ (Limit::FileSize | Limit::CpuTime | Limit::WallTime | Limit::Memory | Limit::Pids)) => {
                again(remedy, Need::Limit(*limit));
                // A limit that the file sets was meant. One that it leaves out is nsjail's default.
                remedy.is_manual |= remedy.opener.is_some();
            }
            Need::AllowCall(name) => {
                remedy.points_at(self.config(&remedy.text).line_of("seccomp_string"), None);
                remedy.advise(format!("add `{name}` to an `ALLOW` block of the seccomp policy"));
            }
            _ => return false,
        }
        true
    }
}

impl Mounts for Nsjail<'_> {
    fn binds(&self, remedy: &Remedy) -> Vec<Bind> {
        let bind = |(entry, mount): (usize, Mount)| {
            let place = self.0.place(&self.filled(&mount.prefix_src_env, &mount.src));
            let target = tidy(&self.filled(&mount.prefix_dst_env, &mount.dst));
            Bind { entry, source: mount.src, place, target, is_writable: mount.rw, is_optional: !mount.mandatory }
        };
        self.mounts_in(remedy).into_iter().filter(|(_, mount)| mount.shows_source()).map(bind).collect()
    }

    fn masks(&self, remedy: &Remedy) -> Vec<PathBuf> {
        let others = self.mounts_in(remedy).into_iter().filter(|(_, mount)| !mount.shows_source() && mount.dst != "/");
        others.map(|(_, mount)| tidy(&self.filled(&mount.prefix_dst_env, &mount.dst))).collect()
    }

    fn working_folder(&self, remedy: &Remedy) -> Option<PathBuf> {
        value(remedy, "cwd").map(|_| tidy(&self.config(&remedy.text).cwd))
    }

    fn remove(&self, remedy: &mut Remedy, bind: &Bind) {
        replace(remedy, &entries(&remedy.text)[bind.entry], "");
        match bind.target.to_str().unwrap_or_default() {
            "/" => remedy.as_one_step(
                "bind only the system's folders, with a /dev, /proc and /tmp of the sandbox's own",
                |remedy| {
                    self.show(remedy, "", SYSTEM);
                    [Need::SystemFiles, Need::OwnDevices, Need::SharedMemory, Need::OwnProc]
                        .iter()
                        .for_each(|need| _ = self.take_steps(remedy, need));
                    self.add_tmpfs(remedy, "/tmp");
                },
            ),
            "/etc" => _ = self.take_steps(remedy, &Need::SystemFiles),
            "/dev" => [Need::OwnDevices, Need::SharedMemory].iter().for_each(|need| _ = self.take_steps(remedy, need)),
            "/proc" => _ = self.take_steps(remedy, &Need::OwnProc),
            target if TEMPORARY.contains(&target) => self.add_tmpfs(remedy, target),
            _ => {}
        }
    }

    fn make_read_only(&self, remedy: &mut Remedy, bind: &Bind) {
        set_in_mount(remedy, bind.entry, "rw", "false", &bind.target.to_string_lossy());
    }

    /// It repeats the variables and placeholders with which the project's own mount is written.
    fn add(&self, remedy: &mut Remedy, new: &NewBind, project: &Bind) {
        let own = entries(&remedy.text)
            .into_iter()
            .nth(project.entry)
            .filter(|_| self.binds(remedy).iter().any(|bind| bind.place == project.place));
        let fields =
            own.and_then(|own| remedy.text.get(own.value.start + 1..own.value.end - 1)).unwrap_or_default().to_owned();
        let field =
            |key: &str| entries(&fields).into_iter().find(|entry| entry.key == key).map(|entry| &fields[entry.value]);
        let inside = Path::new(&new.target).strip_prefix(&project.target).unwrap_or(Path::new("")).to_string_lossy();
        let path = |key: &str| {
            let prefix = field(&format!("prefix_{key}_env")).map(|name| format!("prefix_{key}_env: {name} "));
            let usual = quoted(if prefix.is_some() { "" } else { WORKSPACE });
            let above = field(key).unwrap_or(&usual).trim_matches(['"', '\'']).trim_end_matches('/');
            format!("{}{key}: \"{above}/{}", prefix.unwrap_or_default(), &quoted(&inside)[1..])
        };
        let source = if new.source == "/dev/null" { r#"src: "/dev/null""#.into() } else { path("src") };
        let access = if new.is_writable { " rw: true" } else { "" };
        add(remedy, None, &format!("mount {{ {source} {} is_bind: true{access} }}", path("dst")));
    }

    fn project(&self, remedy: &Remedy) -> Option<Bind> {
        Some(
            self.binds(remedy)
                .into_iter()
                .rfind(|bind| bind.place == Path::new(WORKSPACE))
                .unwrap_or_else(workspace_in_place),
        )
    }
}

impl Editor for Nsjail<'_> {
    fn mend(&self, remedy: &mut Remedy, need: &Need) -> bool {
        let has_setting = self.take_steps(remedy, need);
        // JSON, and a template in which every brace is doubled, take other text than these steps write.
        let has_doubled_braces =
            entries(&remedy.text).iter().any(|it| it.key == "mount" && remedy.text[it.value.clone()].starts_with("{{"));
        remedy.is_manual |= has_doubled_braces || Config::read("", &remedy.text, &self.0.values).is_err();
        has_setting
    }

    fn mounts(&self) -> Option<&dyn Mounts> {
        Some(self)
    }

    fn lines(&self, text: &str) -> Vec<String> {
        entries(text).iter().map(|entry| shown(text, entry)).collect()
    }
}
