use std::path::Path;

use proptest::prelude::*;
use sandrill_config::Diagnostic;
use sandrill_sys::seccomp::bpf::{NATIVE_ARCH, evaluate};

use super::values::{docker_size, quantity};
use super::*;
use crate::seccomp::Profile;

const FLAGS: &str = include_str!("fixtures/flags.txt");
const INSPECT: &str = include_str!("fixtures/inspect.json");
const COMPOSE: &str = include_str!("fixtures/compose.yaml");
const POD: &str = include_str!("fixtures/pod.yaml");
const OCI: &str = include_str!("../../../../harness/tier/presets/runc.json");

fn try_flags(line: &str) -> Result<Container, Diagnostic> {
    read_flags(line, &mut Context::default()).map_err(Diagnostic::of)
}

fn run(line: &str) -> Container {
    try_flags(line).unwrap()
}

fn try_file(text: &str) -> Result<Container, Problem> {
    read_file("f", text, text.contains("example/database").then_some("tool"), &mut Context::default())
}

fn service(keys: &str) -> Container {
    try_file(&format!("services:\n  a: {{ {keys} }}")).unwrap()
}

/// A Pod with these keys in its spec and in its one container.
fn pod(spec: &str, container: &str) -> Container {
    try_file(&format!("kind: Pod\nspec: {{ containers: [{{ name: a, {container} }}], {spec} }}")).unwrap()
}

fn oci(change: impl FnOnce(&mut serde_json::Value)) -> Result<Container, Problem> {
    let mut config = serde_json::from_str(OCI).unwrap();
    change(&mut config);
    try_file(&config.to_string())
}

fn mount<'a>(container: &'a Container, target: &str) -> &'a Mount {
    container.mounts.iter().rfind(|mount| mount.target == Path::new(target)).expect(target)
}

fn host(path: &str) -> Source {
    Source::Host(path.into())
}

#[test]
fn four_formats_give_the_same_container() {
    let all = [run(FLAGS), try_file(INSPECT).unwrap(), try_file(COMPOSE).unwrap(), try_file(POD).unwrap()];
    for container in &all {
        assert!(container.is_ordinary_user && container.no_new_privileges && container.has_read_only_root);
        assert_eq!((container.bounding().len(), &container.seccomp), (0, &Seccomp::DockerDefault), "{container:?}");
        assert_eq!((container.memory, container.shared.len()), (Some(256 << 20), 0));
        assert_eq!(Vec::from_iter(container.variables.values()), [&Variable::Other, &Variable::Secret]);
        assert_eq!(mount(container, "/tmp").source, Source::New("tmpfs".into()));
        assert!(mount(container, "/var/run/docker.sock").is_read_only());
        assert!(container.untested.iter().any(|field| field.to_lowercase().contains("cpu")), "{container:?}");
        assert!(!format!("{container:?}").contains("not-to-be-copied"));
    }
    for container in &all[..3] {
        assert_eq!((&container.network, container.pids), (&Network::None, Some(128)));
        assert_eq!(container.rlimits["RLIMIT_NOFILE"], (512, 1024));
        assert_eq!(mount(container, "/app").source, host("/workspace"));
    }
    assert_eq!(all.each_ref().map(|container| container.reused.is_some()), [false, false, true, false]);
}

#[test]
fn the_defaults_are_the_source_engines() {
    let (docker, kubelet) = (run(""), pod("", ""));
    assert_eq!((docker.bounding().len(), &docker.seccomp), (14, &Seccomp::DockerDefault));
    assert_eq!((kubelet.bounding().len(), &kubelet.seccomp), (14, &Seccomp::Unconfined));
    for container in [&docker, &kubelet, &service("")] {
        assert!(container.is_real_root() && !container.no_new_privileges && container.network == Network::Bridge);
    }
    let has_token =
        |container: &Container| container.mounts.iter().any(|mount| mount.target.ends_with("serviceaccount"));
    assert!(has_token(&kubelet) && !has_token(&pod("automountServiceAccountToken: false", "")));
}

#[test]
fn each_engine_settles_added_and_dropped_capabilities_in_its_own_way() {
    let in_pod = |lists: &str| pod("", &format!("securityContext: {{ capabilities: {{ {lists} }} }}")).bounding();
    assert!(run("--cap-add net_raw --cap-drop NET_RAW").bounding().contains("CAP_NET_RAW"));
    assert!(!in_pod("add: [NET_RAW], drop: [NET_RAW]").contains("CAP_NET_RAW"));
    assert_eq!(
        [run("--cap-add ALL --cap-drop ALL").bounding().len(), in_pod("add: [ALL], drop: [ALL]").len()],
        [41, 0]
    );
    assert!(!run("--cap-drop CAP_NET_RAW").bounding().contains("CAP_NET_RAW"));
    assert!(in_pod("drop: [CAP_NET_RAW]").contains("CAP_NET_RAW"));
    assert_eq!(in_pod("add: [CAP_SYS_ADMIN, cap_bpf, SYS_TIME], drop: [ALL]"), Names::from(["CAP_SYS_TIME"]));
    assert_eq!(run("--cap-drop ALL --privileged").bounding().len(), 41);
}

#[test]
fn engines_open_the_low_ports_unless_a_sysctl_closes_them() {
    let name = FIRST_OPEN_PORT;
    let open = [run("--sysctl kernel.msgmax=$MOST"), service(""), pod("", ""), try_file(INSPECT).unwrap()];
    assert_eq!((open.map(|it| it.first_open_port), try_file(OCI).unwrap().first_open_port), ([Some(0); 4], None));
    let closed = [
        run(&format!("--sysctl {name}=900")),
        service(&format!("sysctls: {{ {name}: '${{PORT:-900}}' }}")),
        pod(&format!("securityContext: {{ sysctls: [{{ name: {name}, value: '900' }}] }}"), ""),
        try_file(&format!("HostConfig: {{ Sysctls: {{ {name}: '900' }} }}\nConfig: {{}}")).unwrap(),
        oci(|config| config["linux"]["sysctl"] = serde_json::json!({ name: "900" })).unwrap(),
    ];
    assert_eq!(closed.map(|it| it.first_open_port), [Some(900); 5]);
}

#[test]
fn a_cgroup_namespace_is_the_default_only_on_version_2_and_not_for_a_privileged_pod() {
    for (text, expected) in [
        ("services: { a: { privileged: true } }", [false, true]),
        ("services: { a: { cgroup: private } }", [true, true]),
        ("services: { a: { cgroup: host } }", [false, false]),
        ("containers: [{ name: a }]", [false, true]),
        ("containers: [{ name: a, securityContext: { privileged: true } }]", [false, false]),
    ] {
        let read =
            |has_cgroup_v2| read_file("f", text, None, &mut Context { has_cgroup_v2, ..Context::default() }).unwrap();
        assert_eq!([false, true].map(|version| read(version).has_cgroup_namespace), expected, "{text}");
    }
}

#[test]
fn a_compose_network_that_may_have_no_way_out_is_no_open_bridge() {
    let option = |entry: &str| format!("driver_opts: {{ com.docker.network.{entry} }}");
    for (keys, is_open) in [
        (option("bridge.enable_ip_masquerade: 'false'"), false),
        (option("bridge.enable_ip_masquerade: 0"), false),
        ("enable_ipv4: false".into(), false),
        (option("bridge.enable_ip_masquerade: 'true'"), true),
        (option("driver.mtu: 1400") + ", internal: false", true),
    ] {
        let container = try_file(&format!("services: {{ a: {{}} }}\nnetworks: {{ default: {{ {keys} }} }}")).unwrap();
        assert_eq!(container.network == Network::Bridge, is_open, "{keys}");
    }
}

#[test]
fn flags_are_read_as_dockers_client_reads_them() {
    for line in ["-itv/a:/b", "-v=/a:/b", "--volume=/a:/b", "--mount type=bind,src=/a,dst=/b", "run -dv /a:/b x -l"] {
        assert_eq!(mount(&run(line), "/b").source, host("/a"), "{line}");
    }
    assert!(!run("--privileged=false").is_privileged && run("--net=host").shared.contains_key(&Namespace::Network));
    assert!(run("-u $(id -u):$(id -g)").is_ordinary_user && !run("-u 0:1000").is_ordinary_user);
    let in_a_project = &mut Context { folder: "/data/shop/app".into(), ..Context::default() };
    let beside = read_flags("-v $(pwd)/../other:/b", in_a_project).unwrap();
    assert_eq!(mount(&beside, "/b").source, host("/home/dev/projects/other"));
    assert_eq!(mount(&run("-v ~/.ssh:/b"), "/b").source, host("/home/dev/.ssh"));
    assert_eq!(mount(&run("--mount dst=/b,src=v,volume-opt=device=/etc"), "/b").source, host("/etc"));
    assert!(mount(&run("--tmpfs /b"), "/b").has("noexec") && !mount(&run("--tmpfs /b:exec"), "/b").has("noexec"));
}

#[test]
fn what_cannot_be_understood_is_refused_with_its_cause() {
    for (line, cause) in [
        ("--priviledged", "did you mean `privileged`"),
        ("--memory", "has no value"),
        ("-m 512", "check its unit"),
        ("--cap-add SYS_ADMN", "CAP_SYS_ADMIN"),
        ("--rm image --privileged", "so Docker ignores it"),
        ("--rm \\ --privileged", "neither a flag nor an image"),
        ("\u{2013}privileged", "neither a flag nor an image"),
        ("-v $DATA:/data", "--set DATA=VALUE"),
        ("-v C:\\\\data:/data", "Windows"),
        ("--pid hots", "no mode `hots`"),
        ("--security-opt secomp=unconfined", "did you mean `seccomp`"),
        ("podman run x", "other defaults"),
    ] {
        let error = try_flags(line).unwrap_err();
        assert!(error.to_string().contains(cause), "{line}: {error}");
    }
    for (text, line, cause) in [
        (POD.replace("runAsUser", "runasuser"), 16, "did you mean `runAsUser`"),
        (POD.replace("name: engine, mountPath", "name: motor, mountPath"), 35, "unknown volume `motor`"),
        (COMPOSE.replace("pids_limit: 128", "extends: other"), 17, "docker compose config"),
        (COMPOSE.replace("pids_limit: 128", "tmpfs: /run"), 17, "given twice"),
        (INSPECT.replace("\"OomScoreAdj\": 0", "\"NewHole\": true"), 38, "unknown field `NewHole`"),
        (OCI.replace("\"maskedPaths\"", "\"MaskedPaths\""), 0, "did you mean `maskedPaths`"),
        ("services: { a: {}, b: {} }".into(), 1, "--service: a, b"),
        ("kind: Service".into(), 1, "has no container"),
    ] {
        let problem = try_file(&text).unwrap_err();
        assert!(
            problem.message.to_string().contains(cause) && (line == 0 || problem.line == Some((line, String::new()))),
            "{problem}"
        );
    }
}

#[test]
fn a_way_out_that_a_drill_lacks_is_in_doubt() {
    let unknown = |container: Container| matches!(container.network, Network::Unknown(_));
    assert!(unknown(run("--network inner")) && unknown(run("--network inner --network bridge")));
    assert!(unknown(try_file("services: { a: {} }\nnetworks: { default: { internal: true } }").unwrap()));
    assert!(unknown(try_file(&format!("{POD}---\nkind: NetworkPolicy")).unwrap()));
    assert!(unknown(try_file(&INSPECT.replace("\"none\": {}", "\"later\": {}")).unwrap()));
    assert!(unknown(oci(|config| config["linux"]["namespaces"][1]["path"] = "/run/netns/a".into()).unwrap()));
    assert!(unknown(oci(|config| config["hooks"] = serde_json::json!({ "prestart": [{ "path": "/a" }] })).unwrap()));
    let doubted = [run("--volumes-from a"), run("--env-file a"), service("pid: 'service:b'"), pod("", "envFrom: [a]")];
    assert!(doubted.iter().all(|container| container.doubts.len() == 1) && run(FLAGS).doubts.is_empty());
}

#[test]
fn a_network_policy_counts_wherever_it_is_written() {
    let read = |kind: &str, keys: &str, beside: &str| {
        let template = "podTemplate: { spec: { containers: [{ name: a }] } }";
        try_file(&format!("kind: {kind}\nspec: {{ {template}, {keys} }}\n---\n{beside}")).unwrap()
    };
    for (kind, keys, beside, is_open) in [
        ("SandboxTemplate", "networkPolicy: { egress: [] }", "", false),
        ("SandboxTemplate", "", "", false),
        ("SandboxTemplate", "networkPolicy: {}, networkPolicyManagement: Unmanaged", "", true),
        ("Sandbox", "networkPolicy: {}", "", false),
        ("Sandbox", "", "{ kind: NetworkPolicyList, items: [{ spec: {} }] }", false),
        ("Sandbox", "", "kind: EgressFirewall", false),
        ("Sandbox", "replicas: 1", "", true),
    ] {
        let container = read(kind, keys, beside);
        assert_eq!((container.network == Network::Bridge, container.doubts.len()), (is_open, 0), "{kind} {keys}");
        let has_token = container.mounts.iter().any(|mount| mount.target.ends_with("serviceaccount"));
        assert_eq!(has_token, kind == "Sandbox");
    }
    assert_eq!(read("Sandbox", "somethingNew: true", "").doubts.len(), 1);
}

#[test]
fn a_named_volume_that_is_a_bind_is_read_as_one() {
    let text =
        "services: { a: { volumes: ['v:/b', 'w:/c'] } }\nvolumes: { w: , v: { driver_opts: { device: $HOME } } }";
    let container = try_file(text).unwrap();
    assert_eq!(mount(&container, "/b").source, host("/home/dev"));
    assert_eq!(mount(&container, "/c").source, Source::Volume("w".into()));
}

#[test]
fn an_oci_file_is_searched_for_what_an_arena_hides() {
    use serde_json::json;
    let with_rules = |rules: serde_json::Value| {
        let changed = oci(|config| {
            config["process"]["capabilities"]["bounding"] = json!(["CAP_MKNOD"]);
            config["linux"]["resources"]["devices"] = rules;
        });
        changed.unwrap().devices.len()
    };
    let (deny, zero) = (json!({ "allow": false }), json!({ "allow": true, "type": "c", "major": 1, "minor": 5 }));
    let disk = json!({ "allow": true, "type": "b", "major": 8, "access": "rw" });
    assert_eq!(
        [json!([]), json!([deny, zero]), json!([deny, disk]), json!([disk, deny])].map(with_rules),
        [1, 0, 1, 0]
    );
    let mapped_to = |id: u32| {
        let changed = oci(|config| {
            config["linux"]["namespaces"][4] = json!({ "type": "user" });
            config["linux"]["uidMappings"] = json!([{ "containerID": 0, "hostID": id, "size": 1 }]);
        });
        changed.map(|container| (container.is_real_root(), Vec::from_iter(container.shared.into_keys()))).unwrap()
    };
    assert_eq!([0, 1000].map(mapped_to), [(true, vec![Namespace::Mount]), (false, vec![Namespace::Mount])]);
    assert!(oci(|config| config["root"]["path"] = "/".into()).is_err());
}

#[test]
fn a_stateful_sets_claim_is_a_volume_that_outlasts_its_pod() {
    let template = "{ spec: { containers: [{ name: a, volumeMounts: [{ name: v, mountPath: /b }] }] } }";
    let claims = "volumeClaimTemplates: [{ metadata: { name: v } }]";
    let container = try_file(&format!("kind: StatefulSet\nspec: {{ template: {template}, {claims} }}")).unwrap();
    assert!(mount(&container, "/b").source == Source::Volume("v".into()) && container.reused.is_some());
}

#[test]
fn a_compose_secret_that_is_a_file_is_a_bind_of_that_file() {
    let container = try_file("services: { a: { secrets: [k] } }\nsecrets: { k: { file: ~/.ssh/id } }").unwrap();
    let at = container.mounts.iter().filter(|mount| mount.target == Path::new("/run/secrets/k"));
    assert!(at.map(|mount| mount.source.clone()).eq([host("/home/dev/.ssh/id"), Source::Secret("k".into())]));
}

#[test]
fn json_and_flags_are_read_as_other_tools_save_them() {
    let escaped = try_file(&OCI.replace("\"runc\"", r#""\ud83d\ude00""#)).unwrap();
    assert_eq!(escaped.hostname.as_deref(), Some("\u{1f600}"));
    assert_eq!(run(&FLAGS.replace('\n', "\r\n")).mounts, run(FLAGS).mounts);
}

#[test]
fn secrets_are_known_by_name_by_reference_and_by_shape() {
    let is_secret = |entry: &str| run(&format!("-e '{entry}'")).variables.into_values().eq([Variable::Secret]);
    assert!(["GH_TOKEN", "PGPASSWORD=a", "A=${OPENAI_API_KEY}", "DB=postgres://a:b@db/c"].into_iter().all(is_secret));
    assert!(
        !["GPG_KEY=AB", "TOKEN_FILE=/a", "KEYBOARD=us", "GH_TOKEN=", "U=http://a:80/b@c"].into_iter().any(is_secret)
    );
}

#[test]
fn variables_are_filled_in_as_compose_fills_them() {
    let mut context =
        Context { values: [("A", "1"), ("E", "")].map(|(a, b)| (a.into(), b.into())).into(), ..Context::default() };
    let filled = context.fill("$A ${A}x $$A ${B:-${A}} ${E:-d} [${E-d}] ${A:+p} [${B+p}]");
    assert_eq!(filled.unwrap(), "1 1x $A 1 d [] p []");
    assert!(["$B", "${B:?why}", "${A", "${A%b}", "$(a)"].iter().all(|text| context.fill(text).is_err()));
}

#[test]
fn dockers_default_filter_is_the_published_one() {
    let published = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples/seccomp/docker-default.json");
    let filter = |profile: &Seccomp, held: &[&str]| {
        let resolved = serde_json::to_string(&profile.resolve(held).unwrap()).unwrap();
        Profile::parse("resolved", resolved).unwrap().compile(held).unwrap()
    };
    let ours = filter(&Seccomp::DockerDefault, &[]);
    let answer = |call: i64, first: u64| evaluate(&ours, NATIVE_ARCH, call as u32, &[first, 0, 0, 0, 0, 0]);
    let (allowed, refused) = (libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
    assert_eq!([2, 38, 39, 40].map(|family| answer(libc::SYS_socket, family)), [allowed, refused, allowed, refused]);
    assert_eq!([0x11, 0x1000_0011].map(|flags| answer(libc::SYS_clone, flags)), [allowed, refused]);
    if !published.exists() {
        return eprintln!("SKIPPED the comparison: it needs {}", published.display());
    }
    for held in crate::nsjail::config::CAPABILITIES.chunks(1).chain([&[][..]]) {
        let [ours, theirs] = [Seccomp::DockerDefault, Seccomp::File(published.clone())].map(|it| filter(&it, held));
        for (call, first) in (0..500).flat_map(|call| [0, 8, 38, 40, 41, 0x2_0000].map(|first| (call, first))) {
            let answer = |filter| evaluate(filter, NATIVE_ARCH, call, &[first, 0, 0, 0, 0, 0]);
            assert_eq!(answer(&ours), answer(&theirs), "call {call} ({first}) with {held:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn sizes_mean_the_same_in_every_spelling(count in 1u64..4096, power in 1usize..4) {
        let (letter, bytes) = (["", "k", "m", "g"][power], count << (10 * power));
        let upper = letter.to_uppercase();
        for unit in [letter.into(), upper.clone(), format!("{letter}b"), format!(" {upper}iB")] {
            prop_assert_eq!(docker_size(&format!("{count}{unit}")).unwrap(), bytes);
        }
        prop_assert_eq!(quantity(&format!("{count}{upper}i")).unwrap(), bytes);
        prop_assert_eq!(quantity(&format!("{count}M")).ok(), quantity(&format!("{count}e6")).ok());
    }

    #[test]
    fn a_hole_is_seen_wherever_it_stands_among_the_flags(
        words in Just(vec!["--privileged", "--pid=host", "--rm", "-it", "-e A=b", "--name -x", "--cap-drop all", "-l --a"]).prop_shuffle(),
    ) {
        let container = run(&words.join(" "));
        prop_assert!(container.is_privileged && container.shared.contains_key(&Namespace::Pid));
        prop_assert_eq!(container.untested.len(), 5);
    }

    #[test]
    fn a_damaged_text_is_read_or_refused_with_a_hint(
        which in 0usize..5, at in any::<prop::sample::Index>(), cut in 0usize..12,
        added in "[-:,={}$\"'\\[\\] \n/a0\u{e9}]{0,3}",
    ) {
        let text = [FLAGS, INSPECT, COMPOSE, POD, OCI][which];
        let at = at.index(text.len());
        let text = format!("{}{added}{}", &text[..at], &text[(at + cut).min(text.len())..]);
        let read = if which == 0 { try_flags(&text) } else { try_file(&text).map_err(|problem| problem.message) };
        prop_assert!(read.as_ref().err().is_none_or(|message| !message.hint.is_empty()), "{read:?}");
    }
}

/// The names are from the Compose specification's schema, and from Kubernetes 1.37's.
#[test]
fn newer_fields_are_taken_and_listed_as_not_tested() {
    assert!(service("pre_start: [{ command: [migrate] }]").untested.contains(&"pre_start".into()));
    try_file("services: { db: { provider: { type: cloud } }, tool: { image: x } }").unwrap();
    let provided =
        read_file("f", "services: { db: { provider: { type: cloud } } }", Some("db"), &mut Context::default());
    assert!(format!("{:?}", provided.unwrap()).contains("has another program start it"));
    let spec = "schedulingGroup: { podGroupName: g }, evictionResponders: [{ name: a.test/b }], volumes: [{ name: v }]";
    let untested =
        pod(spec, "volumeMounts: [{ name: v, mountPath: /v, bindMountOptions: [noexec] }]").untested.join(" ");
    for field in ["schedulingGroup", "evictionResponders", "bindMountOptions"] {
        assert!(untested.contains(field), "{untested}");
    }
}

/// Docker's `MountOpt.Set` reads the flag with Go's `encoding/csv`.
#[test]
fn a_mount_is_a_row_of_csv() {
    let mounts = run(r#"--mount 'type=bind,"src=/srv/a,b""c",dst=/data,ro'"#).mounts;
    let mount = mounts.iter().find(|mount| mount.target.ends_with("data")).unwrap();
    assert_eq!((&mount.source, mount.options.contains(&"rro".into())), (&Source::Host("/srv/a,b\"c".into()), true));
}
