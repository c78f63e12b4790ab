//! The file: OCI's keys, Docker's conditions on the machine and the container, and Podman's errors by name.

use sandrill_config::{Diagnostic, Document, Problem, diagnostic, unknown};
use serde::Deserialize;

use super::abi::Abi;
use super::oci::{Action, Condition, Flag, Oci, Rule};

/// libseccomp takes only errors below this.
const MAX_ERRNO: u16 = 4095;

const ARCHITECTURES: &str = "X86 X86_64 X32 ARM AARCH64 LOONGARCH64 M68K MIPS MIPS64 MIPS64N32 MIPSEL MIPSEL64 \
    MIPSEL64N32 PPC PPC64 PPC64LE S390 S390X PARISC PARISC64 RISCV64 SH SHEB";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct File {
    default_action: Action,
    default_errno_ret: Option<u16>,
    default_errno: Option<Errno>,
    #[serde(default)]
    architectures: Vec<Architecture>,
    #[serde(default)]
    arch_map: Vec<Family>,
    #[serde(default)]
    flags: Vec<Flag>,
    listener_path: Option<String>,
    listener_metadata: Option<String>,
    #[serde(default)]
    syscalls: Vec<Entry>,
    #[serde(rename = "comment")]
    _comment: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Family {
    architecture: Architecture,
    #[serde(default)]
    sub_architectures: Vec<Architecture>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: Option<String>,
    names: Option<Vec<String>>,
    action: Action,
    errno_ret: Option<u16>,
    errno: Option<Errno>,
    #[serde(default)]
    args: Vec<Condition>,
    #[serde(default)]
    includes: Circumstances,
    #[serde(default)]
    excludes: Circumstances,
    #[serde(rename = "comment")]
    _comment: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Circumstances {
    caps: Vec<String>,
    arches: Vec<String>,
    min_kernel: Option<Kernel>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Architecture(String);

impl TryFrom<String> for Architecture {
    type Error = Diagnostic;

    fn try_from(name: String) -> Result<Self, Diagnostic> {
        let known: Vec<_> = ARCHITECTURES.split_whitespace().map(|name| format!("SCMP_ARCH_{name}")).collect();
        let found = known.iter().find(|known| known.eq_ignore_ascii_case(name.trim()));
        found.cloned().map(Self).ok_or_else(|| unknown("architecture", &name, known.iter().map(String::as_str)))
    }
}

/// By name or by number. An empty one is as good as none.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Errno(Option<u16>);

impl TryFrom<String> for Errno {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        let names = || (1..256u16).filter_map(|number| Some((syscalls::Errno::new(number.into()).name()?, number)));
        let named = names().find(|(name, _)| *name == text).map(|(_, number)| number);
        match text.parse().ok().or(named) {
            None if !text.is_empty() => Err(unknown("error", &text, names().map(|(name, _)| name))),
            number => Ok(Self(number)),
        }
    }
}

/// Podman, whose key the name is, prefers it to the number.
fn errno(named: Option<Errno>, number: Option<u16>) -> Option<u16> {
    named.and_then(|named| named.0).or(number)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Kernel(pub u32, pub u32);

impl TryFrom<String> for Kernel {
    type Error = Diagnostic;

    fn try_from(text: String) -> Result<Self, Diagnostic> {
        let parts =
            text.split_once('.').and_then(|(major, minor)| Some(Self(major.parse().ok()?, minor.parse().ok()?)));
        // Docker reads an empty one as 0.0.
        (parts.or(text.is_empty().then_some(Self(0, 0))))
            .ok_or_else(|| diagnostic!("`{text}` is not a kernel's version", "write two numbers, such as \"4.8\""))
    }
}

impl Kernel {
    pub fn running() -> Self {
        let release = rustix::system::uname().release().to_string_lossy().into_owned();
        let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse().unwrap_or(0));
        Self(numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }
}

/// What a profile is resolved for.
pub(super) struct Machine<'a> {
    pub abi: Abi,
    pub kernel: Kernel,
    pub capabilities: &'a [&'a str],
}

impl Entry {
    /// All of `includes` must hold, and nothing of `excludes`.
    fn applies(&self, machine: &Machine) -> bool {
        let is_held = |name: &String| machine.capabilities.contains(&name.as_str());
        let is_here = |name: &String| name == machine.abi.go_name();
        let is_reached = |kernel: Kernel| machine.kernel >= kernel;
        let (includes, excludes) = (&self.includes, &self.excludes);
        includes.caps.iter().all(is_held)
            && (includes.arches.is_empty() || includes.arches.iter().any(is_here))
            && includes.min_kernel.is_none_or(is_reached)
            && !excludes.caps.iter().any(is_held)
            && !excludes.arches.iter().any(is_here)
            && !excludes.min_kernel.is_some_and(is_reached)
    }

    fn fault(&self) -> Option<(&'static str, Diagnostic)> {
        let has_name = self.name.as_ref().is_some_and(|name| !name.is_empty());
        if has_name && self.names.as_ref().is_some_and(|names| !names.is_empty()) {
            Some(("name", diagnostic!("a rule has `name` or `names`", "remove one of them")))
        } else if !has_name && self.names.is_none() {
            Some(("names", diagnostic!("this rule names no system call", "add `names`")))
        } else if let Some(condition) = self.args.iter().find(|condition| condition.index > 5) {
            Some((
                "args",
                Diagnostic::new(
                    format!("a system call has no argument {}", condition.index),
                    "write an `index` from 0 to 5",
                ),
            ))
        } else {
            errno_fault(self.action, errno(self.errno, self.errno_ret)).map(|message| ("errnoRet", message))
        }
    }
}

fn errno_fault(action: Action, errno: Option<u16>) -> Option<Diagnostic> {
    match (action, errno?) {
        (Action::Errno, MAX_ERRNO..) => Some(diagnostic!("this is no error number", "write one below {MAX_ERRNO}")),
        (Action::Errno | Action::Trace, _) => None,
        _ => Some(diagnostic!("this action returns no error", "only SCMP_ACT_ERRNO and SCMP_ACT_TRACE take one")),
    }
}

impl File {
    /// Refuses what an engine or the runtime specification refuses.
    pub fn check(&self, document: &Document) -> Result<(), Problem> {
        if !self.architectures.is_empty() && !self.arch_map.is_empty() {
            return Err(document.problem(
                &["archMap"],
                diagnostic!("a profile has `architectures` or `archMap`", "remove one of them"),
            ));
        }
        if let Some(message) = errno_fault(self.default_action, errno(self.default_errno, self.default_errno_ret)) {
            return Err(document.problem(&["defaultErrnoRet"], message));
        }
        let fault = self.syscalls.iter().enumerate().find_map(|(index, entry)| Some((index, entry.fault()?)));
        fault.map_or(Ok(()), |(index, (key, message))| {
            Err(document.problem(&["syscalls", &index.to_string(), key], message))
        })
    }

    pub fn resolve(&self, machine: &Machine) -> Oci {
        let family = self.arch_map.iter().find(|family| family.architecture.0 == machine.abi.name());
        let mapped = family.into_iter().flat_map(|it| [&it.architecture].into_iter().chain(&it.sub_architectures));
        let rule = |(origin, entry): (usize, &Entry)| Rule {
            names: entry.name.iter().chain(entry.names.iter().flatten()).filter(|it| !it.is_empty()).cloned().collect(),
            action: entry.action,
            errno_ret: errno(entry.errno, entry.errno_ret),
            args: entry.args.clone(),
            origin,
        };
        let rules = self.syscalls.iter().enumerate().filter(|(_, entry)| entry.applies(machine)).map(rule);
        Oci {
            default_action: self.default_action,
            default_errno_ret: errno(self.default_errno, self.default_errno_ret),
            architectures: self.architectures.iter().chain(mapped).map(|name| name.0.clone()).collect(),
            flags: self.flags.clone(),
            listener_path: self.listener_path.clone().filter(|path| !path.is_empty()),
            listener_metadata: self.listener_metadata.clone().filter(|text| !text.is_empty()),
            syscalls: rules.filter(|rule| !rule.names.is_empty()).collect(),
        }
    }
}
