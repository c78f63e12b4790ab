//! The flags that a caller gives nsjail after `--config`, read as `getopt_long` reads them.

use sandrill_config::{Diagnostic, diagnostic, unknown};

use super::field::Message;
use super::parse::{Node, Syntax, Value};
use super::{Config, IdMap, Mode, Mount, NetBackend, shown};

/// The kernel's capabilities, each at the index of its number.
#[rustfmt::skip]
pub const CAPABILITIES: [&str; 41] = [
    "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_DAC_READ_SEARCH", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_SETGID",
    "CAP_SETUID", "CAP_SETPCAP", "CAP_LINUX_IMMUTABLE", "CAP_NET_BIND_SERVICE", "CAP_NET_BROADCAST", "CAP_NET_ADMIN",
    "CAP_NET_RAW", "CAP_IPC_LOCK", "CAP_IPC_OWNER", "CAP_SYS_MODULE", "CAP_SYS_RAWIO", "CAP_SYS_CHROOT",
    "CAP_SYS_PTRACE", "CAP_SYS_PACCT", "CAP_SYS_ADMIN", "CAP_SYS_BOOT", "CAP_SYS_NICE", "CAP_SYS_RESOURCE",
    "CAP_SYS_TIME", "CAP_SYS_TTY_CONFIG", "CAP_MKNOD", "CAP_LEASE", "CAP_AUDIT_WRITE", "CAP_AUDIT_CONTROL",
    "CAP_SETFCAP", "CAP_MAC_OVERRIDE", "CAP_MAC_ADMIN", "CAP_SYSLOG", "CAP_WAKE_ALARM", "CAP_BLOCK_SUSPEND",
    "CAP_AUDIT_READ", "CAP_PERFMON", "CAP_BPF", "CAP_CHECKPOINT_RESTORE",
];

#[derive(Clone, Copy)]
enum Effect {
    /// Takes no value, and sets a field to a fixed word.
    Fixed(&'static str, &'static str),
    /// Gives a field its value as a string.
    Text(&'static str),
    /// Gives its value to the numeric field of the same name.
    Number,
    Limit,
    Act(fn(&mut Config)),
    ActOn(fn(&mut Config, &str) -> Result<(), Diagnostic>),
}

use Effect::{Act, ActOn, Fixed, Limit, Number, Text};

type Flag = (&'static str, Effect);

// Most flags are named after their field, and differ only in the kind of value.
const SWITCHES: &str = "no_pivotroot daemon keep_env keep_caps silent stderr_to_null skip_setsid disable_no_new_privs \
    persona_addr_compat_layout persona_mmap_page_zero persona_read_implies_exec persona_addr_limit_3gb \
    persona_addr_no_randomize seccomp_log seccomp_unotify use_cgroupv2 detect_cgroupv2 iface_no_lo disable_tsc \
    forward_signals use_core_scheduling";
const TEXTS: &str = "hostname cwd bindhost seccomp_string seccomp_unotify_report cgroup_mem_mount cgroup_mem_parent \
    cgroup_pids_mount cgroup_pids_parent cgroup_net_cls_mount cgroup_net_cls_parent cgroup_cpu_mount cgroup_cpu_parent \
    cgroupv2_mount iface_own macvlan_iface macvlan_vs_ip macvlan_vs_nm macvlan_vs_gw macvlan_vs_ma";
const NUMBERS: &str = "max_conns max_conns_per_ip time_limit max_cpus pass_fd nice_level oom_score_adj cgroup_mem_max \
    cgroup_mem_memsw_max cgroup_mem_swap_max cgroup_pids_max cgroup_net_cls_classid cgroup_cpu_ms_per_sec";
const LIMITS: &str = "rlimit_as rlimit_core rlimit_cpu rlimit_fsize rlimit_nofile rlimit_nproc rlimit_stack \
    rlimit_memlock rlimit_rtprio rlimit_msgqueue";

const OTHERS: &[Flag] = &[
    ("verbose", Fixed("log_level", "DEBUG")),
    ("quiet", Fixed("log_level", "WARNING")),
    ("really_quiet", Fixed("log_level", "FATAL")),
    ("rw", Fixed("is_root_rw", "true")),
    ("proc_rw", Fixed("is_proc_rw", "true")),
    ("disable_proc", Fixed("mount_proc", "false")),
    ("disable_rlimits", Fixed("disable_rl", "true")),
    ("disable_clone_newnet", Fixed("clone_newnet", "false")),
    ("disable_clone_newuser", Fixed("clone_newuser", "false")),
    ("disable_clone_newns", Fixed("clone_newns", "false")),
    ("disable_clone_newpid", Fixed("clone_newpid", "false")),
    ("disable_clone_newipc", Fixed("clone_newipc", "false")),
    ("disable_clone_newuts", Fixed("clone_newuts", "false")),
    ("disable_clone_newcgroup", Fixed("clone_newcgroup", "false")),
    ("enable_clone_newtime", Fixed("clone_newtime", "true")),
    ("chroot", Text("chroot_dir")),
    ("env", Text("envar")),
    ("seccomp_policy", Text("seccomp_policy_file")),
    ("execute_fd", Act(|config| config.exec_bin.get_or_insert_default().exec_fd = true)),
    ("user_net", Act(|config| config.user_net.get_or_insert_default().backend = NetBackend::Nstun)),
    (
        "config",
        ActOn(|_, _| Err(diagnostic!("a second file would replace the first", "give only the flags that follow it"))),
    ),
    ("mode", ActOn(mode)),
    ("port", ActOn(|config, port| config.word("port", port).map(|()| config.mode = Mode::Listen))),
    ("log", ActOn(|config, file| config.text("log_file", file).map(|()| config.log_fd = None))),
    ("log_fd", ActOn(|config, fd| config.word("log_fd", fd).map(|()| config.log_file = None))),
    ("proc_path", ActOn(|config, path| config.text("proc_path", path).map(|()| config.mount_proc = true))),
    ("experimental_mnt", ActOn(|config, api| config.word("experimental_mnt", &api.to_uppercase()))),
    ("exec_file", ActOn(exec_file)),
    ("cap", ActOn(|config, cap| config.text("cap", one_of("capability", cap, &CAPABILITIES)?))),
    ("macvlan_vs_mo", ActOn(macvlan_mode)),
    ("user", ActOn(|config, ids| id_map(ids, false).map(|map| config.uidmap.push(map)))),
    ("group", ActOn(|config, ids| id_map(ids, false).map(|map| config.gidmap.push(map)))),
    ("uid_mapping", ActOn(|config, ids| id_map(ids, true).map(|map| config.uidmap.push(map)))),
    ("gid_mapping", ActOn(|config, ids| id_map(ids, true).map(|map| config.gidmap.push(map)))),
    ("bindmount_ro", ActOn(|config, spec| config.add(Mount { is_bind: true, rw: false, ..ends(spec) }))),
    ("bindmount", ActOn(|config, spec| config.add(Mount { is_bind: true, options: part(spec, 2), ..ends(spec) }))),
    ("symlink", ActOn(|config, spec| config.add(Mount { is_symlink: true, ..ends(spec) }))),
    ("tmpfsmount", ActOn(tmpfs)),
    ("mount", ActOn(mount)),
];

#[rustfmt::skip]
const LETTERS: &[(char, &str)] = &[
    ('B', "bindmount"), ('C', "config"), ('D', "cwd"), ('E', "env"), ('G', "gid_mapping"), ('H', "hostname"),
    ('I', "macvlan_iface"), ('L', "log_fd"), ('M', "mode"), ('N', "disable_clone_newnet"), ('P', "seccomp_policy"),
    ('Q', "really_quiet"), ('R', "bindmount_ro"), ('T', "tmpfsmount"), ('U', "uid_mapping"), ('c', "chroot"),
    ('d', "daemon"), ('e', "keep_env"), ('g', "group"), ('i', "max_conns_per_ip"), ('l', "log"), ('m', "mount"),
    ('p', "port"), ('q', "quiet"), ('s', "symlink"), ('t', "time_limit"), ('u', "user"), ('v', "verbose"),
    ('x', "exec_file"),
];

fn all() -> impl Iterator<Item = Flag> {
    (SWITCHES.split(' ').map(|name| (name, Fixed(name, "true"))))
        .chain(TEXTS.split(' ').map(|name| (name, Text(name))))
        .chain(NUMBERS.split(' ').map(|name| (name, Number)))
        .chain(LIMITS.split(' ').map(|name| (name, Limit)))
        .chain(OTHERS.iter().copied())
}

/// The flag with this name, or the only one whose name starts so.
fn long(name: &str) -> Result<Flag, Diagnostic> {
    let starting: Vec<_> = all().filter(|flag| !name.is_empty() && flag.0.starts_with(name)).collect();
    match (starting.iter().find(|flag| flag.0 == name), &starting[..]) {
        (Some(flag), _) | (None, [flag]) => Ok(*flag),
        (None, []) => {
            let known: Vec<_> = all().map(|flag| format!("--{}", flag.0)).collect();
            Err(unknown("nsjail flag", &format!("--{}", shown(name)), known.iter().map(String::as_str)))
        }
        (None, several) => {
            let names: Vec<_> = several.iter().map(|flag| format!("--{}", flag.0)).collect();
            Err(Diagnostic::new(
                format!("`--{name}` could be several nsjail flags"),
                format!("use one of: {}", names.join(", ")),
            ))
        }
    }
}

fn short(letter: char) -> Result<Flag, Diagnostic> {
    match LETTERS.iter().find(|known| known.0 == letter) {
        Some((_, name)) => long(name),
        None => Err(Diagnostic::new(
            format!("unknown nsjail flag `-{}`", letter.escape_debug()),
            "a long flag starts with two dashes",
        )),
    }
}

impl Effect {
    fn takes_value(self) -> bool {
        !matches!(self, Fixed(..) | Act(_))
    }
}

impl Config {
    /// Applies the flags in order. On an error nothing changes.
    pub fn apply_flags(&mut self, flags: &[String]) -> Result<(), Diagnostic> {
        let mut config = self.clone();
        let (mut words, mut program) = (flags.iter().map(String::as_str), Vec::new());
        while let Some(word) = words.next() {
            if word == "--" {
                program.extend(words.by_ref());
            } else if let Some(word) = word.strip_prefix("--") {
                let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
                config.apply(long(name)?, value, &mut words)?;
            } else if let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) {
                let mut letters = letters.chars();
                while let Some(letter) = letters.next() {
                    let flag = short(letter)?;
                    let value = Some(letters.as_str()).filter(|rest| flag.1.takes_value() && !rest.is_empty());
                    config.apply(flag, value, &mut words)?;
                    if value.is_some() {
                        break;
                    }
                }
            } else {
                program.push(word);
            }
        }
        config.set_program(&program);
        for field in config.differences(self).into_iter().filter(|field| !Self::is_repeated(field)) {
            config.origin.lines.remove(field);
        }
        *self = config;
        Ok(())
    }

    fn apply<'w>(
        &mut self,
        (name, effect): Flag,
        value: Option<&'w str>,
        words: &mut impl Iterator<Item = &'w str>,
    ) -> Result<(), Diagnostic> {
        let value = match (effect.takes_value(), value) {
            (false, None) => "",
            (false, Some(_)) => return Err(diagnostic!("`--{name}` takes no value", "give it alone, or leave it out")),
            (true, value) => value
                .or_else(|| words.next())
                .ok_or_else(|| diagnostic!("`--{name}` needs a value", "write `--{name} VALUE`"))?,
        };
        let applied = match effect {
            Fixed(field, word) => self.word(field, word),
            Text(field) => self.text(field, value),
            Number => self.word(name, value),
            Limit => self.limit(name, value),
            Act(act) => {
                act(self);
                Ok(())
            }
            ActOn(act) => act(self, value),
        };
        applied.map_err(|message| message.about(format_args!("--{name}")))
    }

    fn word(&mut self, field: &str, word: &str) -> Result<(), Diagnostic> {
        self.set(field, &Node { line: 0, value: Value::Word(word.into()) }, Syntax::Text).map_err(|fault| fault.message)
    }

    fn text(&mut self, field: &str, text: &str) -> Result<(), Diagnostic> {
        self.set(field, &Node { line: 0, value: Value::Text(text.into()) }, Syntax::Text).map_err(|fault| fault.message)
    }

    fn limit(&mut self, field: &str, value: &str) -> Result<(), Diagnostic> {
        let kind = match value.to_lowercase().as_str() {
            "soft" | "def" => "SOFT",
            "hard" | "max" => "HARD",
            "inf" => "INF",
            _ if self.word(field, value).is_ok() => "VALUE",
            _ => {
                return Err(Diagnostic::new(
                    format!("`{}` is not a limit", shown(value)),
                    "give a plain number, or soft, hard or inf",
                ));
            }
        };
        self.word(&format!("{field}_type"), kind)
    }

    fn add(&mut self, mount: Mount) -> Result<(), Diagnostic> {
        if mount.dst.is_empty() {
            return Err(diagnostic!("the path is empty", "check that no variable in the command line is unset"));
        }
        self.mount.push(mount);
        Ok(())
    }

    /// The words replace `argv`, but nsjail still runs the path from the file or from `--exec_file` if there is one.
    fn set_program(&mut self, argv: &[&str]) {
        let [first, rest @ ..] = argv else { return };
        let exe = self.exec_bin.get_or_insert_default();
        if exe.path.is_empty() {
            exe.path = first.to_string();
        }
        exe.arg0 = (exe.path != *first).then(|| first.to_string());
        exe.arg = rest.iter().map(|arg| arg.to_string()).collect();
    }
}

fn one_of<'w>(what: &str, word: &'w str, known: &[&str]) -> Result<&'w str, Diagnostic> {
    if known.contains(&word) { Ok(word) } else { Err(unknown(what, &shown(word), known.iter().copied())) }
}

fn mode(config: &mut Config, mode: &str) -> Result<(), Diagnostic> {
    config.mode = match mode.chars().next() {
        Some('l') => Mode::Listen,
        Some('o') => Mode::Once,
        Some('r') => Mode::Rerun,
        Some('e') => Mode::Execve,
        _ => {
            return Err(Diagnostic::new(
                format!("unknown mode `{}`", shown(mode)),
                "use l (listen), o (once), r (rerun) or e (execve)",
            ));
        }
    };
    Ok(())
}

fn macvlan_mode(config: &mut Config, mode: &str) -> Result<(), Diagnostic> {
    one_of("mode", &mode.to_lowercase(), &["private", "vepa", "bridge", "passthru"])?;
    config.text("macvlan_vs_mo", mode)
}

/// Only the file that runs changes: `argv[0]` stays what it was.
fn exec_file(config: &mut Config, path: &str) -> Result<(), Diagnostic> {
    let exe = config.exec_bin.get_or_insert_default();
    let old = std::mem::replace(&mut exe.path, path.into());
    exe.arg0 = exe.arg0.take().or((!old.is_empty() && old != path).then_some(old));
    Ok(())
}

fn part(spec: &str, index: usize) -> String {
    spec.split(':').nth(index).unwrap_or("").into()
}

fn id_map(spec: &str, use_newidmap: bool) -> Result<IdMap, Diagnostic> {
    let mut map = IdMap { inside_id: part(spec, 0), outside_id: part(spec, 1), count: 1, use_newidmap };
    let count = part(spec, 2);
    if !count.is_empty() {
        map.set("count", &Node { line: 0, value: Value::Word(count) }, Syntax::Text).map_err(|fault| fault.message)?;
    }
    Ok(map)
}

/// A writable mount from `source` or `source:target`.
fn ends(spec: &str) -> Mount {
    let (src, dst) = (part(spec, 0), part(spec, 1));
    Mount { dst: if dst.is_empty() { src.clone() } else { dst }, src, rw: true, ..Mount::default() }
}

fn tmpfs(config: &mut Config, dst: &str) -> Result<(), Diagnostic> {
    let (fstype, options) = ("tmpfs".into(), format!("size={}", 4 << 20));
    config.add(Mount { dst: dst.into(), fstype, options, rw: true, is_dir: Some(true), ..Mount::default() })
}

/// The options come last and may hold colons, as an overlay's lower folders do.
fn mount(config: &mut Config, spec: &str) -> Result<(), Diagnostic> {
    let options = spec.splitn(4, ':').nth(3).unwrap_or("").into();
    config.add(Mount { fstype: part(spec, 2), options, ..ends(spec) })
}
