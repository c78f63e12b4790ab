//! Remedies in a container of a Pod.

use std::path::{Path, PathBuf};

use sandrill_api::Limit;
use serde_json::{Value, json};

use super::Editor;
use super::draft::Remedy;
use super::filter::{self, PROFILE};
use super::mounts::{Bind, Mounts, NewBind, TEMPORARY};
use super::need::{Need, level};
use super::sources::Sources;
use crate::container::{POD_SPECS, POD_TOKEN};
use crate::edit::yaml::{self, Change};
use crate::paths::tidy;
use crate::seccomp::Profile;

/// The label by which the NetworkPolicy selects the Pod.
const LABEL: &str = "sandrill-network";

pub(super) struct Pod<'a> {
    sources: &'a Sources,
    /// The path of the object that holds the Pod, of its spec, and of the container.
    object: Vec<String>,
    spec: Vec<String>,
    container: Vec<String>,
}

fn below<'a>(path: &'a [String], keys: &[&'a str]) -> Vec<&'a str> {
    path.iter().map(String::as_str).chain(keys.iter().copied()).collect()
}

fn items(list: &Value) -> impl Iterator<Item = (String, &Value)> {
    list.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item))
}

impl<'a> Pod<'a> {
    pub fn find(text: &str, sources: &'a Sources) -> Option<Self> {
        let documents = yaml::read(text);
        let objects = items(&documents).flat_map(|(at, root)| {
            Vec::from_iter(
                items(&root["items"]).map(|(item, _)| vec![at.clone(), "items".into(), item]).chain([vec![at.clone()]]),
            )
        });
        for object in objects {
            let name = yaml::get(&documents, &below(&object, &["metadata", "name"])).as_str().unwrap_or_default();
            for keys in POD_SPECS.iter().map(|path| Vec::from_iter(path.split('.'))).chain([Vec::new()]) {
                let spec: Vec<String> = below(&object, &keys).into_iter().map(String::from).collect();
                let is_wanted = |(_, container): &(String, &Value)| {
                    let own = container["name"].as_str().unwrap_or_default();
                    sources.service.as_ref().is_none_or(|wanted| wanted == own || *wanted == format!("{name}/{own}"))
                };
                if let Some((at, _)) = items(yaml::get(&documents, &below(&spec, &["containers"]))).find(is_wanted) {
                    let container = [spec.clone(), vec!["containers".into(), at]].concat();
                    return Some(Self { sources, object, spec, container });
                }
            }
        }
        None
    }

    fn in_spec(&self, remedy: &mut Remedy, keys: &[&str], change: Change) {
        remedy.change(&below(&self.spec, keys), self.spec.len(), change);
    }

    fn in_container(&self, remedy: &mut Remedy, keys: &[&str], change: Change) {
        remedy.change(&below(&self.container, keys), self.container.len(), change);
    }

    fn secure(&self, remedy: &mut Remedy, key: &str, value: impl Into<Value>) {
        self.in_container(remedy, &["securityContext", key], Change::Set(value.into()));
    }

    /// Sets a switch of the Pod or of the container's security context to false, if it is on.
    fn turn_off(&self, remedy: &mut Remedy, key: &str) {
        if remedy.get(&below(&self.spec, &[key])) == "true" {
            self.in_spec(remedy, &[key], Change::Set(false.into()));
        } else if remedy.get(&below(&self.container, &["securityContext", key])) == "true" {
            self.secure(remedy, key, false);
        }
    }

    /// A volume in memory at `target`, unless something is mounted there.
    fn add_memory(&self, remedy: &mut Remedy, target: &str) {
        if items(&remedy.get(&below(&self.container, &["volumeMounts"]))).all(|(_, mount)| mount["mountPath"] != target)
        {
            let (name, size) =
                (format!("private{}", target.replace('/', "-")), format!("{}Mi", level(Limit::TempSpace) >> 20));
            let volume = json!({ "name": name, "emptyDir": { "medium": "Memory", "sizeLimit": size } });
            remedy.as_one_step(&format!("mount an `emptyDir` with `medium: Memory` at {target}"), |remedy| {
                self.in_container(
                    remedy,
                    &["volumeMounts"],
                    Change::Push(json!({ "name": name, "mountPath": target })),
                );
                self.in_spec(remedy, &["volumes"], Change::Push(volume));
            });
        }
    }

    fn close_network(&self, remedy: &mut Remedy) {
        self.turn_off(remedy, "hostNetwork");
        let Some((_, above)) = self.spec.split_last().filter(|_| self.spec != self.object) else {
            return remedy.advise("add a NetworkPolicy that refuses all egress");
        };
        let metadata = remedy.get(&below(&self.object, &["metadata"]));
        remedy.as_one_step(
            "add a NetworkPolicy that refuses all egress, and the label by which it selects the Pod",
            |remedy| {
                let before = remedy.steps.len();
                remedy.change(&below(above, &["metadata", "labels", LABEL]), above.len(), Change::Set("closed".into()));
                let mut own =
                    json!({ "name": format!("{}-no-egress", metadata["name"].as_str().unwrap_or("sandbox")) });
                metadata.get("namespace").into_iter().for_each(|namespace| own["namespace"] = namespace.clone());
                let spec = json!({ "podSelector": { "matchLabels": { LABEL: "closed" } }, "policyTypes": ["Egress"] });
                let (own, spec) = (yaml::block(&own, ""), yaml::block(&spec, ""));
                if remedy.steps.len() > before {
                    // JSON has no second document.
                    remedy.is_manual |= remedy.text.trim_start().starts_with('{');
                    remedy.text = format!(
                        "{}\n---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata:{own}\nspec:{spec}\n",
                        remedy.text.trim_end()
                    );
                }
            },
        );
        remedy.remark =
            "It holds for all of the Pod's containers, and only if the cluster's network plugin enforces it.".into();
    }

    fn add_filter(&self, remedy: &mut Remedy) {
        let named =
            |path: &[String]| remedy.get(&below(path, &["securityContext", "seccompProfile", "localhostProfile"]));
        let named =
            [named(&self.container), named(&self.spec)].into_iter().find_map(|name| name.as_str().map(String::from));
        if named.as_deref() == Some(PROFILE) {
            return;
        }
        let own = self.sources.profile.clone().or(named.map(|name| self.sources.folder.join(name)));
        let Ok(own) = own.map(|file| Profile::open(&file).map(|profile| profile.resolve(&[]))).transpose() else {
            return remedy.advise("refuse them in the seccomp profile");
        };
        self.turn_off(remedy, "privileged");
        self.secure(remedy, "seccompProfile", json!({ "type": "Localhost", "localhostProfile": PROFILE }));
        // Without this a runtime loads the filter early, and needs calls that it refuses.
        self.secure(remedy, "allowPrivilegeEscalation", false);
        remedy.files.push((PROFILE, filter::profile(own.as_ref()).into()));
        remedy.remark = "`harden` writes that profile. Each node needs it in the kubelet's seccomp folder.".into();
    }
}

impl Mounts for Pod<'_> {
    fn binds(&self, remedy: &Remedy) -> Vec<Bind> {
        let spec = remedy.get(&below(&self.spec, &[]));
        let container = yaml::get(&spec, &below(&self.container[self.spec.len()..], &[]));
        let bind = |(entry, (_, mount)): (usize, (String, &Value))| {
            let (_, volume) = items(&spec["volumes"]).find(|(_, volume)| volume["name"] == mount["name"])?;
            let claim = volume.get("persistentVolumeClaim").and(mount["name"].as_str());
            let source = Path::new(volume["hostPath"]["path"].as_str().or(claim)?)
                .join(mount["subPath"].as_str().filter(|_| claim.is_none()).unwrap_or_default());
            let source = source.components().as_path().display().to_string();
            let (place, target) = (self.sources.place(&source), tidy(mount["mountPath"].as_str()?));
            Some(Bind { entry, source, place, target, is_writable: mount["readOnly"] != "true", is_optional: false })
        };
        items(&container["volumeMounts"]).enumerate().filter_map(bind).collect()
    }

    fn masks(&self, remedy: &Remedy) -> Vec<PathBuf> {
        let (binds, mounts) = (self.binds(remedy), remedy.get(&below(&self.container, &["volumeMounts"])));
        let others = items(&mounts).enumerate().filter(|(at, _)| binds.iter().all(|bind| bind.entry != *at));
        others.filter_map(|(_, (_, mount))| mount["mountPath"].as_str()).map(tidy).collect()
    }

    fn working_folder(&self, remedy: &Remedy) -> Option<PathBuf> {
        remedy.get(&below(&self.container, &["workingDir"])).as_str().map(tidy)
    }

    fn remove(&self, remedy: &mut Remedy, bind: &Bind) {
        self.in_container(remedy, &["volumeMounts", &bind.entry.to_string()], Change::Remove);
        TEMPORARY.iter().filter(|own| bind.target == tidy(own)).for_each(|own| self.add_memory(remedy, own));
    }

    fn make_read_only(&self, remedy: &mut Remedy, bind: &Bind) {
        self.in_container(remedy, &["volumeMounts", &bind.entry.to_string(), "readOnly"], Change::Set(true.into()));
    }

    /// A kubelet makes a folder of a `subPath` that is missing, so a file gets a volume of its own.
    fn add(&self, remedy: &mut Remedy, new: &NewBind, project: &Bind) {
        let above = remedy.get(&below(&self.container, &["volumeMounts", &project.entry.to_string()]));
        let inside = Path::new(&new.target).strip_prefix(&project.target).unwrap_or(Path::new(""));
        let mut mount = json!({ "name": above["name"], "mountPath": new.target, "readOnly": !new.is_writable });
        if new.is_file {
            let words = inside.to_string_lossy().to_ascii_lowercase();
            let words = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            mount["name"] = format!("project-{:.55}", Vec::from_iter(words).join("-")).trim_end_matches('-').into();
            let kind = if new.source == "/dev/null" { "CharDevice" } else { "File" };
            let volume = json!({ "name": mount["name"], "hostPath": { "path": new.source, "type": kind } });
            self.in_spec(remedy, &["volumes"], Change::Push(volume));
        } else {
            mount["subPath"] = json!(Path::new(above["subPath"].as_str().unwrap_or_default()).join(inside));
        }
        self.in_container(remedy, &["volumeMounts"], Change::Push(mount));
    }
}

impl Editor for Pod<'_> {
    fn mend(&self, remedy: &mut Remedy, need: &Need) -> bool {
        let again = |remedy: &mut Remedy, need| _ = self.mend(remedy, &need);
        let variables = below(&self.container, &["env"]);
        match need {
            Need::Hide(path) | Need::ReadOnly(path) if remedy.steps.is_empty() => match path {
                _ if path.starts_with(self.sources.place(POD_TOKEN)) => {
                    self.in_spec(remedy, &["automountServiceAccountToken"], Change::Set(false.into()))
                }
                _ if path.starts_with("/dev/shm") => again(remedy, Need::Ipc),
                _ if path.starts_with("/dev") => again(remedy, Need::Unprivileged),
                _ if path.starts_with("/sys") => {
                    again(remedy, Need::Unprivileged);
                    again(remedy, Need::OrdinaryUser);
                }
                _ => again(remedy, Need::Processes),
            },
            Need::Hide(_)
            | Need::ReadOnly(_)
            | Need::HideInProject(_)
            | Need::ProtectProject
            | Need::Terminal
            | Need::NoSockets => {}
            Need::Network | Need::Limit(Limit::NetworkBytes) => self.close_network(remedy),
            Need::Processes => self.turn_off(remedy, "hostPID"),
            Need::Ipc => self.turn_off(remedy, "hostIPC"),
            Need::Hostname => self.turn_off(remedy, "hostNetwork"),
            Need::DropVariable(name) => {
                remedy.remove_items(&variables, self.container.len(), |item| item["name"] == **name)
            }
            Need::Unprivileged | Need::NoDevices | Need::HideKeys => {
                self.turn_off(remedy, "privileged");
                self.in_container(remedy, &["securityContext", "procMount"], Change::Remove);
            }
            Need::NoSecrets => remedy.advise("remove the mounts of those volumes"),
            Need::NoCapabilities => {
                self.turn_off(remedy, "privileged");
                self.secure(remedy, "capabilities", json!({ "drop": ["ALL"] }));
            }
            Need::NoNewPrivileges => {
                self.turn_off(remedy, "privileged");
                self.secure(remedy, "allowPrivilegeEscalation", false);
            }
            Need::OrdinaryUser => {
                let (user, group) = self.sources.ordinary_user();
                self.secure(remedy, "runAsUser", user);
                self.secure(remedy, "runAsGroup", group);
                self.secure(remedy, "runAsNonRoot", true);
                again(remedy, Need::Home);
                remedy.remark = self.sources.remark_on_owner() + " The user should have a name in the image.";
            }
            Need::UserNamespace => {
                self.in_spec(remedy, &["hostUsers"], Change::Set(false.into()));
                remedy.remark = "It takes Kubernetes 1.33 and Linux 6.3, or later.".into();
            }
            Need::Filter(_) => self.add_filter(remedy),
            Need::Limit(Limit::Memory) => {
                let size = format!("{}Mi", level(Limit::Memory) >> 20);
                self.in_container(remedy, &["resources", "limits", "memory"], Change::Set(size.into()));
            }
            Need::Limit(Limit::TempSpace | Limit::TempFiles) | Need::Temp => self.add_memory(remedy, "/tmp"),
            Need::SharedMemory => self.add_memory(remedy, "/dev/shm"),
            Need::Home if items(&remedy.get(&variables)).any(|(_, item)| item["name"] == "HOME") => {}
            Need::Home => self.in_container(remedy, &["env"], Change::Push(json!({ "name": "HOME", "value": "/tmp" }))),
            Need::Raise(Limit::Memory) => remedy.advise("raise `resources.limits.memory`"),
            Need::AllowCall(name) => remedy.advise(format!("add `{name}` to the allowed calls of the seccomp profile")),
            Need::Program(name) => remedy.advise(format!("install `{name}` in the image")),
            Need::Limit(Limit::Pids) | Need::CgroupNamespace => {
                remedy.remark = "It is the node's to set: with `podPidsLimit`, and by using cgroup v2.".into();
                return false;
            }
            _ => return false,
        }
        true
    }

    fn mounts(&self) -> Option<&dyn Mounts> {
        Some(self)
    }

    fn lines(&self, text: &str) -> Vec<String> {
        const OF_THE_POD: &str = "hostNetwork hostPID hostIPC hostUsers shareProcessNamespace automountServiceAccountToken \
            runtimeClassName securityContext";
        let documents = yaml::read(text);
        let some = |path: &[String], keys: &str| {
            let kept = keys.split_whitespace().map(|key| (key, yaml::get(&documents, &below(path, &[key])).clone()));
            yaml::flatten("", &kept.collect())
        };
        let names = items(yaml::get(&documents, &below(&self.container, &["env"])))
            .flat_map(|(_, it)| yaml::flatten("env", &it["name"]));
        let policies = items(&documents)
            .filter(|(_, it)| it["kind"] == "NetworkPolicy")
            .flat_map(|(_, it)| yaml::flatten("NetworkPolicy", &it["spec"]));
        // A driver's options may hold a secret.
        let outline = |(key, value): (&String, &Value)| {
            (key.clone(), if ["name", "hostPath", "emptyDir"].contains(&&**key) { value.clone() } else { json!({}) })
        };
        let volumes = items(yaml::get(&documents, &below(&self.spec, &["volumes"])))
            .map(|(_, it)| it.as_object().into_iter().flatten().map(outline).collect::<Value>());
        let volumes = yaml::flatten("volumes", &volumes.collect());
        let own = some(&self.container, "image securityContext resources volumeMounts");
        some(&self.spec, OF_THE_POD).into_iter().chain(volumes).chain(own).chain(names).chain(policies).collect()
    }
}
