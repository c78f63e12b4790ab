//! `sandrill doctor`: what this host supports, found by trying it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Corpus, Feature};
use sandrill_tier::host;
use sandrill_tier::{self as tier, Config, Site};

use super::select::TierArgs;
use super::{Failure, Status, print};
use crate::drill::TierRunner;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ok,
    /// Some payloads or a preset will be left out.
    Absent,
    /// Something cannot be measured or enforced.
    Missing,
}

/// What was found, or what is missing and how to get it.
type Found = Result<String, String>;

#[derive(Default)]
struct Findings(Vec<(State, String, String)>);

impl Findings {
    fn add(&mut self, name: &str, otherwise: State, result: Found) {
        let (state, text) = result.map_or_else(|remedy| (otherwise, remedy), |found| (State::Ok, found));
        self.0.push((state, name.into(), text));
    }
}

pub fn main() -> Result<Status, Failure> {
    let catalogue = Arc::new(Catalogue::builtin());
    let named = |name: &str| TierArgs::default().named(name, &Config::default(), &catalogue, Site::Arena);
    let (none, jail) = (named("none")?, named("jail")?);
    let wasm = named(tier::wasm::KIND).ok();
    let presets: Vec<_> = tier::PRESETS.iter().map(|(name, _)| named(name)).collect::<Result<_, _>>()?;
    let mut findings = Findings::default();
    let machine = host::describe(None);
    findings.add("kernel", State::Missing, kernel(&machine.kernel));
    super::with_runtime(1, async |cgroups| {
        let started = async |tier, works: &str| {
            let record = TierRunner::prepare(tier, &cgroups).await.record;
            record.failure.map_or_else(|| Ok(format!("{works} {}", record.version)), Err)
        };
        let arena = started(none, "builds").await.map_err(|why| arena_remedy(&why));
        let has_arena = arena.is_ok();
        findings.add("arena", State::Missing, arena);
        findings.add(
            "cgroup",
            State::Missing,
            cgroups.as_ref().map(|home| sandrill_sys::cgroup::version(home).into()).map_err(ToString::to_string),
        );
        if has_arena {
            findings.add("tier jail", State::Missing, started(jail, "starts: sandrill").await);
        }
        if let Some(wasm) = wasm.filter(|_| has_arena) {
            findings.add("tier wasm", State::Missing, started(wasm, "starts: wasmtime").await);
        }
        for preset in presets {
            let name = preset.name.clone();
            match tier::installed_preset(&name) {
                Some(_) if has_arena => {
                    findings.add(&format!("tier {name}"), State::Missing, started(preset, "starts:").await)
                }
                Some(_) => {}
                None => findings.add(
                    &format!("tier {name}"),
                    State::Absent,
                    Err(format!("not installed: {}", install(&[&name]))),
                ),
            }
        }
    })?;
    #[cfg(feature = "microvm")]
    findings.add("tier microvm", State::Absent, monitors());
    #[cfg(feature = "browser")]
    findings.add(
        "browser",
        State::Absent,
        tier::browser::chromium().map(|path| path.display().to_string()).map_err(|why| why.one_line()),
    );
    let landlock = sandrill_backends::jail::landlock_abi().map(|abi| format!("ABI {abi}"));
    findings.add(
        "landlock",
        State::Missing,
        landlock.ok_or("not available: add `landlock` to the kernel's `lsm=` boot parameter".into()),
    );
    let corpus = Corpus::load(&[], &catalogue).map_err(Failure::Files)?;
    let programs: BTreeSet<&str> = corpus.payloads().flat_map(|payload| payload.programs()).collect();
    let lacking: Vec<&str> =
        programs.iter().copied().filter(|name| sandrill_arena::Root::Host.program(name).is_none()).collect();
    let found = match lacking.is_empty() {
        true => Ok(format!("all {} that payloads use", programs.len())),
        false => Err(format!("payloads that use {} are skipped: {}", lacking.join(", "), install(&lacking))),
    };
    findings.add("programs", State::Absent, found);
    let features = [
        Feature::Ipv6,
        Feature::Tiocsti,
        Feature::Ptrace,
        Feature::Keyring,
        Feature::X86_64,
        Feature::I386,
        Feature::CoreLimit,
    ];
    for lack in features.into_iter().filter_map(sandrill_arena::host::lacks) {
        findings.add("feature", State::Absent, Err(format!("{lack}; the payloads that need it are skipped")));
    }
    let word = |state| ["ok", "absent", "MISSING"][state as usize].to_owned();
    print(&sandrill_reports::plain_table(
        findings.0.iter().map(|(state, name, text)| vec![word(*state), name.clone(), text.clone()]),
    ))?;
    Ok(if findings.0.iter().any(|(state, ..)| *state == State::Missing) { Status::UNMEASURED } else { Status::HELD })
}

/// No guest is booted, since that may first take a download.
#[cfg(feature = "microvm")]
fn monitors() -> Found {
    let (usable, unusable) = tier::microvm::engines("microvm");
    let first = usable.first().map(|(engine, _)| format!("will try {engine}"));
    let text = first.iter().chain(&unusable).map(String::as_str).collect::<Vec<_>>().join(". ");
    if first.is_some() { Ok(text) } else { Err(text) }
}

fn kernel(release: &str) -> Found {
    let version: Vec<u32> = release.split(['.', '-']).take(2).flat_map(str::parse).collect();
    if version >= vec![5, 14] {
        Ok(format!("Linux {release}"))
    } else {
        Err(format!("Linux {release}: boot 5.14 or later"))
    }
}

fn arena_remedy(why: &str) -> String {
    let why = why.split(". `sandrill doctor`").next().unwrap_or(why);
    let settings = [
        ("kernel.apparmor_restrict_unprivileged_userns", 1, 0),
        ("kernel.unprivileged_userns_clone", 0, 1),
        ("user.max_user_namespaces", 0, 16_000),
    ];
    match settings.iter().find(|(name, bad, _)| sandrill_arena::host::setting(&name.replace('.', "/")) == Some(*bad)) {
        Some((name, _, good)) => format!("{why}: sudo sysctl {name}={good}"),
        None => {
            format!("{why}: in a container, allow user namespaces and an unmasked /proc (with Docker, --privileged)")
        }
    }
}

fn install(programs: &[&str]) -> String {
    if let [name] = programs
        && let Some(agent) = tier::Agent::named(name)
    {
        return format!("npm install -g {}", agent.package());
    }
    if programs == ["nsjail"] {
        return "build it from its source, since most distributions have no package of it".into();
    }
    let package = |program: &str| match program {
        "bwrap" => "bubblewrap".into(),
        "node" => "nodejs".into(),
        "cc" => "gcc".into(),
        "awk" => "gawk".into(),
        "find" => "findutils".into(),
        "getent" => "libc-bin".into(),
        "bash" | "curl" | "git" | "grep" | "gzip" | "make" | "python3" | "sed" | "tar" => program.to_owned(),
        "crun" | "podman" | "runc" => program.to_owned(),
        "gvisor" => "runsc".into(),
        _ => "coreutils".into(),
    };
    let packages: BTreeSet<String> = programs.iter().copied().map(package).collect();
    let managers =
        [("apt-get", "install"), ("dnf", "install"), ("zypper", "install"), ("pacman", "-S"), ("apk", "add")];
    let (manager, verb) =
        managers.into_iter().find(|(name, _)| tier::installed(Path::new(name)).is_some()).unwrap_or(managers[0]);
    format!("sudo {manager} {verb} {}", Vec::from_iter(packages).join(" "))
}
