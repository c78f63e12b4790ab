//! A container's seccomp profile, in the form that a runtime takes.

use std::collections::BTreeMap;

use sandrill_config::{Document, Problem, diagnostic};
use serde::Deserialize;
use serde_json::{Value, json};

use super::model::Seccomp;
use crate::seccomp::{Oci, Profile};

#[derive(Deserialize)]
struct Calls {
    always: String,
    with: BTreeMap<String, String>,
    personalities: Vec<u64>,
    refused_families: Vec<u64>,
    namespace_flags: u64,
}

impl Seccomp {
    /// The profile for a container with this bounding set, or `None` if it has no filter.
    pub fn resolve(&self, capabilities: &[&str]) -> Result<Option<Oci>, Problem> {
        let profile = match self {
            Self::Unconfined => return Ok(None),
            Self::DockerDefault => Profile::parse("Docker's default", docker_default(capabilities).to_string())?,
            Self::File(path) => Profile::open(path)?,
            Self::OnNode(name) => {
                return Err(Problem::new(
                    name,
                    diagnostic!("this seccomp profile is on the Pod's node", "give a copy to --seccomp"),
                ));
            }
            Self::Text { name, text } => Profile::parse(name, text)?,
        };
        Ok(Some(profile.resolve(capabilities)))
    }
}

fn docker_default(capabilities: &[&str]) -> Value {
    let document = Document::parse("docker-calls.yaml", include_str!("docker-calls.yaml"));
    let calls: Calls = document.and_then(|document| document.read()).expect("the list of calls is valid");
    let granted = calls.with.iter().filter(|(capability, _)| capabilities.contains(&capability.as_str()));
    let names = granted.map(|(_, names)| names).chain([&calls.always]).flat_map(|names| names.split_whitespace());
    let names: std::collections::BTreeSet<&str> = names.collect();
    let when = |name: &str, op: &str, value: u64| {
        let condition = json!({ "index": 0, "op": format!("SCMP_CMP_{op}"), "value": value });
        json!({ "names": [name], "action": "SCMP_ACT_ALLOW", "args": [condition] })
    };
    let mut rules = vec![json!({ "names": names, "action": "SCMP_ACT_ALLOW" })];
    rules.extend(calls.personalities.iter().map(|value| when("personality", "EQ", *value)));
    let (low, high) = (calls.refused_families[0], calls.refused_families[1]);
    rules.extend([when("socket", "LT", low), when("socket", "GT", high)]);
    rules.extend((low + 1..high).map(|family| when("socket", "EQ", family)));
    if !capabilities.contains(&"CAP_SYS_ADMIN") {
        rules.push(when("clone", "MASKED_EQ", calls.namespace_flags));
        rules.push(json!({ "names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": libc::ENOSYS }));
    }
    let architectures: &[&str] = if cfg!(target_arch = "aarch64") {
        &["SCMP_ARCH_AARCH64", "SCMP_ARCH_ARM"]
    } else {
        &["SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32"]
    };
    json!({
        "defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": libc::EPERM,
        "architectures": architectures, "syscalls": rules,
    })
}
