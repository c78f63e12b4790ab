use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sandrill_api::Limit;
use sandrill_config::Document;
use sandrill_payloads::decoys::Catalogue;
use sandrill_policy::{Decision, Policy};
use sandrill_sys::seccomp::bpf::{Instruction, NATIVE_ARCH, evaluate};

use super::{Format, Need, Settings, Sources, causes, filter};
use crate::container::{Context, read_file, read_flags};
use crate::nsjail::kafel;
use crate::seccomp::Profile;

const SECRET: &str = "hunter2";
const FLAGS: &str =
    "docker run --rm -itv $PWD:/app --privileged --net=host -e API_KEY=hunter2 -v ~/.ssh:/keys -v /data:/data tool sh";
const COMPOSE: &str = "\
x-base: &base { privileged: true } # shared
services:
  tool:
    <<: *base
    image: tool
    environment: { API_KEY: hunter2 } # from the vault
    networks: [default]
    volumes:
      - ${CHECKOUT:-.}:/app
      - ~/.ssh:/keys # for git
      - { type: bind, source: /data, target: /data }
";
const POD: &str = "\
kind: Secret # unrelated
stringData: { key: hunter2 }
---
kind: Deployment
metadata: { name: tools, namespace: agents }
spec:
  template:
    spec:
      hostNetwork: true # for now
      containers:
      - name: tool
        env: [{ name: API_KEY, value: hunter2 }]
        volumeMounts:
        - { name: app, mountPath: /app }
        - { name: keys, mountPath: /keys } # for git
        - { name: data, mountPath: /data }
      volumes:
      - { name: app, hostPath: { path: /workspace } }
      - { name: keys, hostPath: { path: /home/dev/.ssh } }
      - { name: data, hostPath: { path: /data } }
";
const BUBBLEWRAP: &str = "bwrap --unshare-all --share-net --ro-bind / / --bind /data /data --setenv API_KEY hunter2 --bind /workspace /workspace --";
const NSJAIL: &str = r#"# tools
clone_newnet: false # for now
envar: "API_KEY=hunter2"
envar: ["QUOTES=a'b'hunter2", "SPLIT=a" "hunter2"]
seccomp_string: "KILL { acct } DEFAULT ALLOW"
mount { src: "/usr" dst: "/usr" is_bind: true }
mount { prefix_src_env: "PWD" dst: "/app" is_bind: true rw: true }
mount {
  src: "/home/dev/.ssh" # for git
  dst: "/keys"
  is_bind: true
}
mount { src: "/data" dst: "/data" is_bind: true rw: true }
"#;
const POLICY: &str = "\
filesystem:
  read: [/home/dev/.ssh] # for git
  write: /data
network: { mode: host } # for now
environment: { keep: [API_KEY], set: { OTHER: hunter2 } }
";
const SRT: &str = r#"{
  "network": { "allowedDomains": ["example.com"], "deniedDomains": [], "allowLocalBinding": true },
  "filesystem": { "denyRead": [], "allowWrite": [".", "/data"], "denyWrite": [] },
  "mitm": "hunter2"
}"#;
const CODEX: &str = r#"sandbox_mode = "workspace-write" # for now
[mcp_servers.a.env]
KEY = "hunter2"

[sandbox_workspace_write]
network_access = true # for pip
writable_roots = ["/data"]
"#;
const CLAUDE: &str = r#"{
  "env": { "KEY": "hunter2" },
  "permissions": {
    "allow": ["Bash(npm test:*)", "Read(~/**)", "Edit(//data/**)", "WebFetch"]
  },
  "sandbox": { "enabled": true, "allowUnsandboxedCommands": false }
}"#;
const SAMPLES: [(Format, &str); 9] = [
    (Format::DockerFlags, FLAGS),
    (Format::Compose, COMPOSE),
    (Format::Pod, POD),
    (Format::Bubblewrap, BUBBLEWRAP),
    (Format::Nsjail, NSJAIL),
    (Format::Policy, POLICY),
    (Format::Srt, SRT),
    (Format::Codex, CODEX),
    (Format::Claude, CLAUDE),
];

fn settings(format: Format, text: &str) -> Settings {
    let sources = Sources { is_literal: format == Format::Bubblewrap, secrets: vec![key()], ..Sources::default() };
    Settings::recognise(&[format], text.into(), sources).unwrap()
}

fn key() -> PathBuf {
    "/home/dev/.ssh/id_ed25519".into()
}

fn all_needs() -> Vec<Need> {
    use Need::*;
    let limits = [
        self::Limit::Memory,
        self::Limit::Pids,
        self::Limit::CpuTime,
        self::Limit::WallTime,
        self::Limit::FileSize,
        self::Limit::TempSpace,
    ];
    let mut needs = vec![Hide(key()), ReadOnly("/data/x".into()), HideInProject(".env".into()), ProtectProject];
    needs.extend([
        Network,
        Processes,
        Ipc,
        Hostname,
        Terminal,
        DropVariable("API_KEY".into()),
        Unprivileged,
        NoDevices,
    ]);
    needs.extend([
        OrdinaryUser,
        UserNamespace,
        NoCapabilities,
        NoNewPrivileges,
        Filter(vec!["ptrace".into()]),
        HideKeys,
    ]);
    needs.extend([
        CgroupNamespace,
        NoCoreFiles,
        OwnDevices,
        OwnProc,
        Temp,
        SharedMemory,
        Home,
        Init,
        OwnName,
        Descriptors,
    ]);
    needs.into_iter().chain(limits.map(Limit)).collect()
}

/// Reads the text as a drill would.
fn check(format: Format, text: &str) -> Result<(), String> {
    let (context, path) = (&mut Context::default(), Path::new(""));
    match format {
        Format::DockerFlags => read_flags(text, context).map(drop).map_err(|error| error.to_string()),
        Format::Bubblewrap => shlex::split(text).map(drop).ok_or("a quote is open".into()),
        format => match format {
            Format::Compose | Format::Pod => read_file("", text, None, context).map(drop),
            Format::Nsjail => crate::nsjail::config::Config::read("", text, &Default::default())
                .and_then(|config| kafel::compile("", &config.seccomp_text(), &|_| unreachable!()).map(drop)),
            Format::Policy => Document::parse("", text).and_then(|document| Policy::default().apply(&document)),
            Format::Srt => crate::agent::srt::parse(path, text).map(drop),
            Format::Claude => crate::agent::claude::parse(path, text).map(drop),
            _ => crate::agent::codex::parse(path, text).map(drop),
        }
        .map_err(|problem| problem.to_string()),
    }
}

#[test]
fn a_new_user_is_the_projects_owner_or_comes_with_a_warning() {
    for (format, text) in [(Format::DockerFlags, FLAGS), (Format::Compose, COMPOSE), (Format::Pod, POD)] {
        for (owner, id, is_warned) in [(Some((1500, 1500)), "1500", false), (None, "1000", true)] {
            let mut own = settings(format, text);
            own.sources.owner = owner;
            let remedy = own.remedy(&Need::OrdinaryUser);
            assert!(remedy.text.contains(id), "{}", remedy.text);
            assert_eq!(remedy.remark.contains("another owner"), is_warned, "{}", remedy.remark);
        }
    }
}

#[test]
fn a_remedy_is_in_the_formats_own_words_and_points_at_what_opens_the_hole() {
    use Format::*;
    let (network, write) = (Need::Network, Need::ReadOnly("/data/x".into()));
    for (format, need, step, line) in [
        (DockerFlags, &network, "replace `--network host` with `--network none`", None),
        (DockerFlags, &write, "replace `--volume /data:/data` with `--volume /data:/data:ro`", None),
        (DockerFlags, &Need::Hide(key()), "remove `--volume ~/.ssh:/keys`", None),
        (Compose, &Need::Hide(key()), "remove `volumes: \"~/.ssh:/keys\"`", Some(10)),
        (Compose, &write, "set `volumes.read_only: true`", Some(11)),
        (Compose, &Need::Unprivileged, "set `privileged: false`", Some(3)),
        (Pod, &network, "set `hostNetwork: false`", Some(9)),
        (Pod, &Need::DropVariable("API_KEY".into()), "remove `env: API_KEY`", Some(12)),
        (Bubblewrap, &network, "remove `--share-net`", None),
        (Bubblewrap, &write, "use `--ro-bind` in `--bind /data /data`", None),
        (Nsjail, &network, "replace `clone_newnet: false` with `clone_newnet: true`", Some(2)),
        (Nsjail, &write, "set `rw: false` in the mount at /data", Some(13)),
        (Policy, &network, "set `network.mode: none`", Some(4)),
        (Policy, &Need::Hide(key()), "remove `filesystem.read: /home/dev/.ssh`", Some(2)),
        (Claude, &write, r#"remove `permissions.allow: "Edit(//data/**)"`"#, Some(4)),
        (Claude, &network, "remove `permissions.allow: WebFetch`", Some(4)),
        (Srt, &write, "remove `filesystem.allowWrite: /data`", Some(3)),
        (Codex, &network, "set `sandbox_workspace_write.network_access = false`", Some(6)),
    ] {
        let remedy = settings(format, SAMPLES.iter().find(|sample| sample.0 == format).unwrap().1).remedy(need);
        assert_eq!((&*remedy.steps[0], remedy.line, remedy.is_manual), (step, line, false), "{format:?}");
    }
}

#[test]
fn codex_gets_a_profile_that_says_what_its_mode_said_and_keeps_the_comments() {
    let hidden = |text: &str| settings(Format::Codex, text).remedy(&Need::Hide(key()));
    let read = |text: &str| crate::agent::codex::parse(Path::new(""), text).unwrap().kept;
    let remedy = hidden(&format!("{CODEX}exclude_slash_tmp = true\n"));
    let rules = serde_json::json!({ "/data": "write", ":slash_tmp": "read", "~/": "deny" });
    let profile = serde_json::json!({ "extends": ":workspace", "network": { "enabled": true }, "filesystem": rules });
    let whole = serde_json::json!({ "default_permissions": "hardened", "permissions": { "hardened": profile } });
    assert_eq!((read(&remedy.text), remedy.line, remedy.is_manual), (whole, Some(1), false));
    assert!(["# for now\n", "# for pip\n", "hunter2"].iter().all(|part| remedy.text.contains(part)), "{}", remedy.text);

    let read_only = read(&hidden(&CODEX.replace("\"workspace-write", "\"read-only")).text);
    let profile = serde_json::json!({ "extends": ":read-only", "filesystem": { "~/": "deny" } });
    assert_eq!(read_only["permissions"]["hardened"], profile);
    assert!(hidden("[permissions.hardened]\nextends = ':workspace'\n").is_manual);
}

#[test]
fn a_format_says_what_it_has_no_setting_for() {
    let remedy = settings(Format::Bubblewrap, BUBBLEWRAP).remedy(&Need::Limit(Limit::Memory));
    assert!(remedy.steps.is_empty() && remedy.remark.starts_with("bubblewrap has no setting"), "{remedy:?}");
}

#[test]
fn a_service_keeps_the_internal_network_on_which_its_proxy_is() {
    let text = "services:\n  a: { networks: [inner, outer] }\nnetworks: { inner: { internal: true }, outer: {} }\n";
    assert!(settings(Format::Compose, text).remedy(&Need::Network).text.contains("a: { networks: [inner] }"));
}

#[test]
fn podman_is_given_no_option_that_it_refuses() {
    let mut podman = settings(Format::DockerFlags, "--rm");
    podman.sources.is_for_podman = true;
    assert_eq!(podman.remedy(&Need::Limit(Limit::TempSpace)).text, "--rm --tmpfs /tmp:exec,mode=1777,size=256m");
    assert!(podman.remedy(&Need::Limit(Limit::TempFiles)).steps.is_empty());
}

#[test]
fn a_limit_that_the_user_chose_is_never_lifted_for_them() {
    let (files, flags) =
        (Need::Limit(Limit::TempFiles), |line: &str, need| settings(Format::DockerFlags, line).remedy(need));
    assert_eq!(flags("--tmpfs /tmp:size=8m", &files).text, "--tmpfs /tmp:size=8m,nr_inodes=65536");
    assert!(flags("--mount type=tmpfs,dst=/tmp", &files).is_manual && flags("--tmpfs /tmp", &Need::Temp).is_manual);
    assert!(flags("--shm-size 1m", &Need::SharedMemory).is_manual && !flags("--rm", &Need::SharedMemory).is_manual);
    let nsjail = settings(
        Format::Nsjail,
        r#"rlimit_nofile: 16 mount { dst: "/tmp" fstype: "tmpfs" options: "size=8" noexec: true }"#,
    );
    assert!(nsjail.remedy(&files).text.ends_with(r#"options: "size=8,nr_inodes=65536" noexec: true }"#));
    assert!(nsjail.remedy(&Need::Descriptors).is_manual && !nsjail.remedy(&Need::Raise(Limit::FileSize)).is_manual);
}

#[test]
fn a_trusted_path_that_is_mounted_writable_becomes_read_only() {
    let remedy = settings(Format::DockerFlags, "-v .:/app -v ./.claude:/app/.claude").remedy(&Need::ProtectProject);
    assert!(
        remedy.text.contains("--volume ./.claude:/app/.claude:ro") && !remedy.text.contains("dst=/app/.claude"),
        "{}",
        remedy.text
    );
}

#[test]
fn nothing_that_the_settings_hide_is_uncovered() {
    let compose = "services: { a: { tmpfs: /app/.git, volumes: [.:/app, /app/.claude, 'empty:/app/.github'] } }";
    let nsjail = r#"mount { src: "/workspace" dst: "/app" is_bind: true rw: true } mount { dst: "/app/.git" fstype: "tmpfs" }
        mount { dst: "/app/.claude" fstype: "tmpfs" } mount { src: "/empty" dst: "/app/.github" is_bind: true }"#;
    for (format, text) in [
        (Format::DockerFlags, "-v .:/app --mount type=tmpfs,dst=/app/.git -v /app/.claude -v empty:/app/.github"),
        (Format::Compose, compose),
        (
            Format::Bubblewrap,
            "bwrap --bind /workspace /app --tmpfs /app/.git --tmpfs /app/.claude --bind /empty /app/.github",
        ),
        (Format::Nsjail, nsjail),
    ] {
        let edited = settings(format, text).remedy(&Need::ProtectProject).text;
        let count = |text: &str| ["/app/.git/", "/app/.claude", "/app/.github"].map(|path| text.matches(path).count());
        assert!(edited.contains("/app/.envrc") && count(&edited) == count(text), "{edited}");
    }
    let edited =
        settings(Format::Bubblewrap, "bwrap --ro-bind / / --tmpfs /etc/ssl").remedy(&Need::Hide("/".into())).text;
    assert!(edited.contains("/etc/passwd") && !edited.contains("/etc/ssl/certs"), "{edited}");
}

#[test]
fn the_folder_in_which_calls_start_is_not_made_read_only_for_the_user() {
    let is_manual = |line| settings(Format::DockerFlags, line).remedy(&Need::ReadOnly("/srv/job".into())).is_manual;
    assert_eq!([is_manual("-v /srv/job:/job -w /job"), is_manual("-v /srv/job:/job")], [true, false]);
    let nsjail = r#"cwd: "/job" mount { src: "/srv/job" dst: "/job" is_bind: true rw: true }"#;
    assert!(settings(Format::Nsjail, nsjail).remedy(&Need::ProtectProject).is_manual);
}

#[test]
fn a_secret_that_comes_from_an_anchor_is_emptied() {
    let text = "x-env: &env { API_KEY: hunter2 }\nservices:\n  a:\n    environment:\n      <<: *env\n";
    let remedy = settings(Format::Compose, text).remedy(&Need::DropVariable("API_KEY".into()));
    assert_eq!(
        (remedy.text, remedy.opener.unwrap()),
        (format!("{text}      API_KEY: \"\"\n"), "environment.API_KEY".into())
    );
}

#[test]
fn no_secret_is_in_a_step_or_in_the_lines_of_a_record() {
    for (format, text) in SAMPLES {
        let settings = settings(format, text);
        let remedies = all_needs().into_iter().map(|need| settings.remedy(&need));
        let said =
            Vec::from_iter(remedies.flat_map(|it| it.steps.into_iter().chain(it.opener)).chain(settings.lines()));
        assert!(settings.lines().len() > 2 && !said.concat().contains(SECRET), "{said:#?}");
    }
}

#[test]
fn each_row_of_needs_names_a_payload() {
    let corpus = sandrill_payloads::Corpus::load(&[], &Catalogue::builtin()).unwrap();
    let is_made_for_a_tier = |id: &str| ["/setting-", "/root-", "/given-"].iter().any(|start| id.contains(start));
    for pattern in causes::ROWS.iter().flat_map(|row| row.payloads.split(' ')).filter(|it| !is_made_for_a_tier(it)) {
        assert!(corpus.payloads().any(|payload| wildmatch::WildMatch::new(pattern).matches(&payload.id)), "{pattern}");
    }
}

fn runs(filter: &[Instruction], call: i64, args: [u64; 6]) -> bool {
    evaluate(filter, NATIVE_ARCH, call as u32, &args) == libc::SECCOMP_RET_ALLOW
}

#[test]
fn a_profile_allows_nothing_that_the_users_own_refuses() {
    let own =
        r#"{ "defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{ "names": ["mkdirat"], "action": "SCMP_ACT_ERRNO" }] }"#;
    let own = Profile::parse("", own).unwrap().resolve(&[]);
    let narrowed = Profile::parse("", filter::profile(Some(&own))).unwrap().compile(&[]).unwrap();
    let calls = [libc::SYS_read, libc::SYS_mkdirat, libc::SYS_ptrace];
    assert_eq!(calls.map(|call| runs(&narrowed, call, [0; 6])), [true, false, false]);
}

#[test]
fn the_profile_and_the_kafel_policy_decide_as_the_default_policy_does() {
    let profile = Profile::parse("", filter::profile(None)).unwrap().compile(&[]).unwrap();
    let kafel = kafel::compile("", &filter::kafel(true).join("\n"), &|_| unreachable!()).unwrap();
    let values = [
        0,
        1,
        2,
        6,
        10,
        16,
        17,
        30,
        31,
        32,
        64,
        65,
        66,
        0o200,
        0o4755,
        0o60600,
        0x5411,
        0x5412,
        0x1_0000_5412,
        0x541c,
        0x1000_0000,
        u64::MAX,
    ];
    for (call, decision) in &filter::RULES.calls {
        let Some(number) = call.number() else { continue };
        let tried = if matches!(decision, Decision::ByArgument(_)) { &values[..] } else { &values[..1] };
        for args in tried.iter().flat_map(|a| tried.iter().map(move |b| [*a, *a, *b, *b, 0, 0])) {
            let expected = match decision {
                Decision::ByArgument(rule) => rule.ways().any(|way| way.iter().all(|condition| condition.holds(&args))),
                other => *other == Decision::Always,
            };
            assert_eq!([runs(&profile, number, args), runs(&kafel, number, args)], [expected; 2], "{call} {args:x?}");
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 4, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_remedies_leave_valid_settings_with_their_comments_and_are_made_once(
        needs in prop::sample::subsequence(all_needs(), 10..30).prop_shuffle()
    ) {
        for (format, text) in SAMPLES {
            let mut own = settings(format, text);
            for need in needs.iter().chain([&Need::Network]) {
                let mut is_made = true;
                for part in own.mounts().by_mount(need.clone()) {
                    let remedy = own.remedy(&part);
                    is_made &= !remedy.is_manual;
                    own.text = if remedy.is_manual { own.text } else { remedy.text };
                }
                // A path that no mount shows can still be reached through /proc, which is the next remedy for it.
let is_met = match need {
    Need::Hide(_) | Need::ReadOnly(_) => own.mounts().by_mount(need.clone()) == [need.clone()],
    _ => own.remedy(need).text == own.text,
};
prop_assert!(!is_made || is_met, "{:?}: {}", need, own.text);
            }
            prop_assert_eq!(check(format, &own.text), Ok(()), "{}", own.text);
            prop_assert_ne!(&own.text, text);
            for comment in text.lines().filter_map(|line| line.split_once('#')) {
                prop_assert!(own.text.contains(comment.1), "{}", own.text);
            }
        }
    }
}
