//! One container of a Kubernetes Pod, which may be the template of a workload.

use sandrill_config::{Problem, unknown};
use sandrill_judge::Reach;
use sandrill_payloads::Use;

use super::engine::{ALL, Engine, capability_or_all};
use super::field::Field;
use super::model::{Container, Mount, Names, Network, Seccomp, Source, Users, Variable, usual_capabilities};
use super::values::{Context, limit, quantity};
use super::volumes::scratch;
use crate::nsjail::config::CAPABILITIES;
use crate::paths::tidy;

pub const FORMAT: &str = "a Pod spec";
/// Where the kinds of workload keep their Pod's spec.
pub(crate) const SPECS: [&str; 5] =
    ["spec", "spec.template.spec", "spec.jobTemplate.spec.template.spec", "spec.podTemplate.spec", "template.spec"];
/// Parts of the kinds of object that limit where a Pod connects.
const NETWORK_RULES: [&str; 3] = ["NetworkPolicy", "EgressFirewall", "EgressPolicy"];
/// The keys of a Sandbox's or a SandboxTemplate's spec whose effect is known.
const SANDBOX: &str = "podTemplate volumeClaimTemplates networkPolicy networkPolicyManagement replicas shutdownTime \
    shutdownPolicy";
const POD: &str = "containers initContainers ephemeralContainers volumes securityContext hostNetwork hostPID hostIPC \
    hostUsers shareProcessNamespace automountServiceAccountToken runtimeClassName hostname activeDeadlineSeconds \
    restartPolicy resources resourceClaims";
const INERT_POD: &str = "affinity dnsConfig dnsPolicy enableServiceLinks hostAliases hostnameOverride imagePullSecrets \
    nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates schedulerName \
    schedulingGates serviceAccount serviceAccountName setHostnameAsFQDN subdomain terminationGracePeriodSeconds \
    tolerations topologySpreadConstraints workloadRef schedulingGroup evictionResponders";
const CONTAINER: &str = "name env envFrom resources securityContext volumeMounts volumeDevices";
const INERT_CONTAINER: &str = "args command image imagePullPolicy lifecycle livenessProbe ports readinessProbe \
    resizePolicy restartPolicy restartPolicyRules startupProbe stdin stdinOnce targetContainerName \
    terminationMessagePath terminationMessagePolicy tty workingDir";
const SECURITY: &str = "runAsUser runAsNonRoot seccompProfile";
const INERT_SECURITY: &str = "runAsGroup appArmorProfile seLinuxOptions windowsOptions";
pub(crate) const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(super) fn read(roots: &[Field], wanted: Option<&str>, context: &mut Context) -> Result<Container, Problem> {
    let mut objects = Vec::new();
    for root in roots {
        objects.extend(if root.has("items") { root.items_at("items")? } else { vec![root.clone()] });
    }
    let mut all = Vec::new();
    for object in &objects {
        let specs = SPECS.iter().filter_map(|path| object.find(path).ok()?).chain([object.clone()]);
        let Some(spec) = specs.into_iter().find(|spec| spec.has("containers")) else { continue };
        // The others run before it or for a look inside, so they are drilled only when they are named.
        let lists = ["containers", "initContainers", "ephemeralContainers"];
        for list in &lists[..if wanted.is_some() { 3 } else { 1 }] {
            for container in spec.items_at(list)? {
                let name = format!("{}/{}", object.text_at("metadata.name")?, container.need("name")?.text()?);
                all.push((name.trim_start_matches('/').into(), (object, spec.unnamed(), container.unnamed())));
            }
        }
    }
    let (_, (object, spec, own)) = roots[0].check(super::choose(all, wanted))?;
    let mut engine = Engine::new(FORMAT, context);
    // A kubelet loads no filter unless it is asked to.
    engine.container.seccomp = Seccomp::Unconfined;
    engine.container.assume("the node has the defaults of containerd 2, and no admission controller changes the Pod");
    let is_template = object.text_at("kind")? == "SandboxTemplate";
    // A template's controller makes a policy of its own where the template has none.
    let has_own_policy = (is_template || object.find("spec.networkPolicy")?.is_some())
        && object.text_at("spec.networkPolicyManagement")? != "Unmanaged";
    let is_policy = |object: &Field| {
        object.text_at("kind").is_ok_and(|kind| NETWORK_RULES.iter().any(|rules| kind.contains(rules)))
    };
    if has_own_policy || roots.iter().chain(&objects).any(is_policy) {
        engine.container.network = Network::Unknown("a NetworkPolicy says what it reaches".into());
    } else {
        engine.container.assume("no NetworkPolicy selects the Pod");
    }
    if object.text_at("kind")? != "Job" && spec.text_at("restartPolicy")? != "Never" {
        engine.container.reused = Some("the Pod keeps running, and may serve many calls".into());
    }
    if object.has("metadata") {
        engine.container.leave_out("metadata");
    }
    if object.find("spec.containers")?.is_none() && !object.has("containers") {
        engine.container.leave_out("the fields around the Pod's template");
    }
    if object.find("spec.podTemplate")?.is_some() {
        for (key, field) in object.need("spec")?.entries()? {
            if !SANDBOX.split(' ').any(|known| known == key) {
                engine.container.doubt(Reach::Everything, &field.name, "gives the Pod's controller an order");
            }
        }
    }
    for path in ["spec.activeDeadlineSeconds", "spec.jobTemplate.spec.activeDeadlineSeconds"] {
        let seconds = object.find(path)?.map(|field| field.number()).transpose()?;
        engine.container.deadline = seconds.and_then(|it| limit(it.saturating_mul(1000))).or(engine.container.deadline);
    }
    read_pod(&spec, &mut engine)?;
    read_container(&own, &spec, &mut engine)?;
    let (volumes, claims) = (spec.items_at("volumes")?, object.items_at("spec.volumeClaimTemplates")?);
    own.items_at("volumeMounts")?.iter().try_for_each(|mount| read_mount(mount, &volumes, &claims, &mut engine))?;
    let has_own_token = engine.container.mounts.iter().any(|mount| mount.target == std::path::Path::new(TOKEN));
    let mounts_token = spec.get("automountServiceAccountToken")?.map_or(Ok(!is_template), |field| field.truth())?;
    if !has_own_token && mounts_token {
        engine.container.assume("the Pod's service account does not turn off the mounting of its token");
        engine.container.mounts.push(Mount::new(Source::Host(TOKEN.into()), TOKEN, &["ro"]));
    }
    engine.wants_cgroup_namespace = engine.container.is_privileged.then_some(false);
    let (added, dropped) = (&engine.added, &engine.dropped);
    let start = match (dropped.contains(ALL), added.contains(ALL)) {
        (true, _) => Names::new(),
        (_, true) => CAPABILITIES.into(),
        _ => usual_capabilities(),
    };
    // Here what is dropped wins over what is added.
    let capabilities = (&start | added).into_iter().filter(|name| *name != ALL && !dropped.contains(name)).collect();
    let container = engine.finish_with(capabilities);
    Ok(Container { may_swap: false, ..container })
}

fn read_pod(spec: &Field, engine: &mut Engine) -> Result<(), Problem> {
    for (key, field) in spec.sort(POD, INERT_POD, &mut engine.container)? {
        let mut set = |option: &str, value: &str| field.check(engine.apply(option, value, key));
        match key {
            "hostNetwork" if field.truth()? => set("network", "host")?,
            "hostPID" if field.truth()? => set("pid", "host")?,
            "hostIPC" if field.truth()? => set("ipc", "host")?,
            "shareProcessNamespace" if field.truth()? => set("pid", "container:").and(set("init", "true"))?,
            "runtimeClassName" => set("runtime", field.text()?)?,
            "hostname" => set("hostname", field.text()?)?,
            "resourceClaims" if !field.is_zero() => set("gpus", "")?,
            "hostUsers" if !field.truth()? => engine.container.users = Users::Mapped,
            "activeDeadlineSeconds" => engine.container.deadline = limit(field.number()?.saturating_mul(1000)),
            "resources" => read_resources(&field, engine)?,
            "initContainers" | "ephemeralContainers" => engine.container.leave_out(key),
            "containers" if field.items()?.len() > 1 => engine.container.leave_out("the Pod's other containers"),
            "securityContext" => {
                let inert = "fsGroup fsGroupChangePolicy supplementalGroups supplementalGroupsPolicy \
                    seLinuxChangePolicy";
                for (key, field) in field.sort(
                    &format!("{SECURITY} sysctls"),
                    &format!("{INERT_SECURITY} {inert}"),
                    &mut engine.container,
                )? {
                    read_security(key, &field, engine)?;
                }
            }
            _ => {}
        }
    }
    // Its containers share loopback, and what listens there is not known.
    if spec.items_at("containers")?.len() > 1
        || spec.items_at("initContainers")?.iter().any(|it| it.has("restartPolicy"))
    {
        engine.container.doubt(Reach::Uses(Use::Loopback), "the Pod's other containers", "share its loopback");
    }
    // A node's network comes with its host name.
    if spec.truth_at("hostNetwork")? {
        spec.check(engine.apply("uts", "host", "hostNetwork"))?;
    }
    Ok(())
}

fn read_container(own: &Field, spec: &Field, engine: &mut Engine) -> Result<(), Problem> {
    for (key, field) in own.sort(CONTAINER, INERT_CONTAINER, &mut engine.container)? {
        match key {
            "resources" => read_resources(&field, engine)?,
            "envFrom" => engine.container.doubt(Reach::Uses(Use::Variables), key, "gives it variables"),
            "volumeDevices" if !field.is_zero() => field.check(engine.apply("gpus", "", key))?,
            "env" => {
                for variable in field.items()? {
                    variable.sort("name value valueFrom", "", &mut engine.container)?;
                    let (name, value) = (variable.need("name")?.text()?, variable.text_at("value")?);
                    let value = (!variable.has("valueFrom")).then_some(value);
                    variable.check(engine.container.set_variable(name, value))?;
                    if variable.find("valueFrom.secretKeyRef")?.is_some() {
                        engine.container.variables.insert(name.into(), Variable::Secret);
                    }
                }
            }
            "securityContext" => {
                let more = "privileged allowPrivilegeEscalation readOnlyRootFilesystem capabilities procMount";
                for (key, field) in field.sort(&format!("{SECURITY} {more}"), INERT_SECURITY, &mut engine.container)? {
                    read_security(key, &field, engine)?;
                }
            }
            _ => {}
        }
    }
    // The container's settings win over the Pod's. `runAsNonRoot` only refuses to start one that would be root.
    let setting = |key: &str| -> Result<Option<Field>, Problem> {
        let path = format!("securityContext.{key}");
        Ok(own.find(&path)?.or(spec.find(&path)?))
    };
    let must_be_ordinary = setting("runAsNonRoot")?.map_or(Ok(false), |field| field.truth())?;
    let user = setting("runAsUser")?.map(|field| field.number()).transpose()?;
    engine.has_user = must_be_ordinary || user.is_some();
    engine.container.is_ordinary_user = user.map_or(must_be_ordinary, |user| user != 0);
    Ok(())
}

fn read_security(key: &str, field: &Field, engine: &mut Engine) -> Result<(), Problem> {
    let container = &mut engine.container;
    match key {
        "privileged" => container.is_privileged = field.truth()?,
        "allowPrivilegeEscalation" => container.no_new_privileges = !field.truth()?,
        "readOnlyRootFilesystem" => container.has_read_only_root = field.truth()?,
        "sysctls" => {
            for sysctl in field.items()? {
                let entry = format!("{}={}", sysctl.text_at("name")?, sysctl.text_at("value")?);
                sysctl.check(container.add_sysctl(&entry, &field.name))?;
            }
        }
        "procMount" => match field.text()? {
            "Default" => {}
            "Unmasked" => field.check(engine.apply("security-opt", "systempaths=unconfined", &field.name))?,
            other => return Err(field.problem(unknown("procMount", other, ["Default", "Unmasked"]))),
        },
        "seccompProfile" => {
            container.seccomp = match field.need("type")?.text()? {
                "Unconfined" => Seccomp::Unconfined,
                "RuntimeDefault" => Seccomp::DockerDefault,
                "Localhost" => {
                    let name = field.need("localhostProfile")?.text()?;
                    match Some(engine.context.folder.join(name)).filter(|copy| copy.is_file()) {
                        Some(copy) => {
                            container.assume(format!(
                                "the node's seccomp profile {name} is the file of that name beside the manifest"
                            ));
                            Seccomp::File(copy)
                        }
                        None => Seccomp::OnNode(name.into()),
                    }
                }
                other => {
                    return Err(field.problem(unknown("type", other, ["RuntimeDefault", "Localhost", "Unconfined"])));
                }
            }
        }
        "capabilities" => {
            for (list, names) in field.sort("add drop", "", container)? {
                for name in names.items()? {
                    let (text, known) = (name.text()?, name.check(capability_or_all(name.text()?))?);
                    if text.to_ascii_uppercase().starts_with("CAP_") {
                        container.assume(format!("`{list}: {text}` does nothing, since containerd adds `CAP_` itself"));
                    } else if list == "add" {
                        engine.added.insert(known);
                    } else {
                        engine.dropped.insert(known);
                    }
                }
            }
        }
        _ => {}
    }
    Ok(())
}

fn read_resources(resources: &Field, engine: &mut Engine) -> Result<(), Problem> {
    resources.sort("limits", "requests claims", &mut engine.container)?;
    for (name, amount) in resources.get("limits")?.map_or(Ok(Vec::new()), |limits| limits.entries())? {
        match name {
            "memory" => amount.check(engine.set_memory(amount.check(quantity(amount.text()?))?, amount.text()?))?,
            // A name with a vendor's domain is a device plugin's.
            _ if name.contains('/') && !amount.is_zero() => engine.container.devices.push(name.into()),
            _ if name.contains('/')
                || name.starts_with("hugepages-")
                || ["cpu", "ephemeral-storage"].contains(&name) =>
            {
                engine.container.leave_out(&amount.name)
            }
            _ => return Err(amount.unknown(name, "memory cpu ephemeral-storage")),
        }
    }
    Ok(())
}

/// `claims` are the volumes that a StatefulSet makes for its Pods.
fn read_mount(mount: &Field, volumes: &[Field], claims: &[Field], engine: &mut Engine) -> Result<(), Problem> {
    let read = "name mountPath readOnly recursiveReadOnly subPath mountPropagation";
    // A cluster silently drops `bindMountOptions` unless a feature gate is on, so no block may rest on them.
    mount.sort(read, "subPathExpr bindMountOptions", &mut engine.container)?;
    let (name, target) = (mount.need("name")?.text()?, mount.need("mountPath")?.text()?);
    let is_read_only = mount.truth_at("readOnly")?;
    let reaches_below = ["Enabled", "IfPossible"].contains(&mount.text_at("recursiveReadOnly")?);
    let mut options = Vec::from_iter(is_read_only.then_some(if reaches_below { "rro" } else { "ro" }));
    options.extend((mount.text_at("mountPropagation")? == "Bidirectional").then_some("rshared"));
    if claims.iter().any(|claim| claim.text_at("metadata.name") == Ok(name)) {
        engine.container.mounts.push(Mount::new(Source::Volume(name.into()), target, &options));
        return Ok(());
    }
    let Some(volume) = volumes.iter().find(|volume| volume.text_at("name") == Ok(name)) else {
        return Err(mount.problem(unknown("volume", name, volumes.iter().flat_map(|volume| volume.text_at("name")))));
    };
    let projects = |key: &str| volume.items_at("projected.sources").is_ok_and(|all| all.iter().any(|it| it.has(key)));
    let source = match volume.all_entries()?.into_iter().find(|(key, _)| *key != "name") {
        None | Some(("emptyDir" | "ephemeral", _)) => {
            engine.container.mounts.push(scratch(target, is_read_only));
            if volume.find("emptyDir.sizeLimit")?.is_some() {
                engine.container.leave_out("volumes.emptyDir.sizeLimit");
            }
            return Ok(());
        }
        Some(("hostPath", host)) => {
            let path = format!("/{}/{}", host.need("path")?.text()?, mount.text_at("subPath")?);
            Source::Host(tidy(&path))
        }
        // What `kubectl get` shows for the token that the cluster has added.
        Some(("projected", _)) if projects("serviceAccountToken") && target == TOKEN => Source::Host(TOKEN.into()),
        Some(("projected", _)) if projects("secret") || projects("serviceAccountToken") => Source::Secret(name.into()),
        Some(("secret", _)) => Source::Secret(name.into()),
        Some(("configMap" | "downwardAPI" | "projected" | "image" | "gitRepo", field)) => {
            engine.container.leave_out(&field.name);
            return Ok(());
        }
        Some((kind, field)) => {
            const STORAGE: &str = "persistentVolumeClaim nfs csi iscsi fc cephfs rbd glusterfs azureDisk azureFile \
                awsElasticBlockStore gcePersistentDisk cinder vsphereVolume portworxVolume flexVolume flocker \
                photonPersistentDisk quobyte scaleIO storageos";
            if !STORAGE.split(' ').any(|known| known == kind) {
                return Err(field.unknown(kind, &format!("hostPath emptyDir secret configMap projected {STORAGE}")));
            }
            if kind == "csi" {
                engine.container.doubt(Reach::Uses(Use::Files), &field.name, "gives it what a driver chooses");
            }
            options.extend(field.truth_at("readOnly")?.then_some("ro"));
            Source::Volume(name.into())
        }
    };
    engine.container.mounts.push(Mount::new(source, target, &options));
    Ok(())
}
