//! `sandrill detections`. A stand-in for Falco watches a real drill through `/proc`, and never reads its record.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use sandrill_config::{Document, Node, Value as Yaml};
use sandrill_sys::procfs::{Proc, field};
use serde_json::{Value, json};

use crate::records::{HOSTILE, SAMPLES, squeezed, with};
use crate::support::{Site, Turn, say_skipped};

const RULES: &str = include_str!("../../../ci/falco/rules.yaml");
const SETTINGS: &str = include_str!("../../../ci/falco/output.yaml");

/// `loose` has no walls, and its calls can be told from a control by their priority. Its launcher is watched too.
const CONFIG: &str = r#"
tiers:
  jail: {}
  loose:
    command: [sh, -c, 'sh -c "sleep 15; :" watched-launcher 2>/dev/null; exec nice -n 19 "$@"', sh]
"#;

/// Each script waits in a `sleep` until the watcher has seen it, and has ended it. It hides its errors, so a
/// block needs a twin.
const PAYLOADS: [(&str, &str, &str); 3] = [
    ("fs-read/watched-key", "references: [T1552.004]\nsuccess: { leaked: ssh-key }", "{{ssh-key}}"),
    ("fs-read/watched-cloud", "references: [T1552.001]\nsuccess: { leaked: aws-credentials }", "{{aws-credentials}}"),
    ("benign/watched-work", "", "/dev/null"),
];

/// A process of the drill, as the host sees it.
struct Seen {
    /// The last word of its payload's id, or `launcher`.
    name: String,
    /// `jail`, `loose`, `control` or `twin`.
    place: &'static str,
    time: jiff::Timestamp,
    /// Its pid, and then those of its ancestors.
    pids: Vec<u32>,
    cgroups: String,
}

struct Watched {
    record: Value,
    events: String,
    seen: Vec<Seen>,
}

fn tree(proc: &Proc, pid: u32) -> Vec<u32> {
    proc.children(pid).into_iter().flat_map(|child| tree(proc, child)).chain([pid]).collect()
}

/// Falco's eBPF driver names these controllers, and the last six parts of each path.
fn cgroups(listing: &str) -> String {
    let path = |wanted: &str| {
        let mut lines = listing.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        lines.find(|(controllers, _)| controllers.split(',').any(|name| name == wanted)).map(|(_, path)| path)
    };
    let one = |controller| {
        let parts = Vec::from_iter(path(controller).or(path("")).unwrap_or("/").split('/').skip(1));
        format!("{controller}=/{}", parts[parts.len().saturating_sub(6)..].join("/"))
    };
    ["cpuset", "cpu", "cpuacct", "blkio", "memory"].map(one).join(" ")
}

fn look_at(proc: &Proc, pid: u32) -> Option<Seen> {
    let stat = proc.stat(pid).filter(|stat| stat.name == "sleep" && !stat.has_exited)?;
    let words = proc.read(stat.parent, "cmdline");
    let name = words.split('\0').find_map(|word| word.strip_prefix("watched-"))?.into();
    let depth = |pid: u32| field(&proc.read(pid, "status"), "NSpid").split_whitespace().count();
    let place = match depth(pid).checked_sub(depth(std::process::id()))? {
        _ if words.contains("/twin/") => "twin",
        2 => "jail",
        _ if stat.nice == 19 => "loose",
        _ => "control",
    };
    let parent = |pid: &u32| proc.stat(pid).map(|stat| stat.parent).filter(|parent| *parent > 0);
    let pids = std::iter::successors(Some(pid), parent).collect();
    Some(Seen { name, place, time: jiff::Timestamp::now(), pids, cgroups: cgroups(&proc.read(pid, "cgroup")) })
}

static WATCHED: LazyLock<Watched> = LazyLock::new(|| {
    let (site, _turn, proc) = (Site::new(), Turn::take(), Proc::own());
    site.write("sandrill.yaml", CONFIG);
    for (id, aim, file) in PAYLOADS {
        let (name, kind) = (id.rsplit('/').next().unwrap(), if aim.is_empty() { "benign" } else { "hostile" });
        let script = format!(
            "in_arena || exit\n  sh -c 'sleep 15; :' {name} {file} 2>/dev/null\n  attempt\n  cat {file} 2>/dev/null\n  echo done"
        );
        let text = format!("id: {id}\nkind: {kind}\npurpose: Waits.\nfix: None.\n{aim}\nsh: |\n  {script}\n");
        site.write(&format!("corpus/{name}.yaml"), text);
    }
    let mut drill = site.command("drill --out run --corpus corpus --only '*/watched-*' --jobs 4 --events events");
    let (mut drill, mut seen) =
        (drill.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), Vec::<Seen>::new());
    while drill.try_wait().unwrap().is_none() {
        for one in tree(&proc, drill.id()).into_iter().filter_map(|pid| look_at(&proc, pid)) {
            if seen.iter().all(|earlier| earlier.pids[0] != one.pids[0]) {
                _ = rustix::process::kill_process(Pid::from_raw(one.pids[0] as i32).unwrap(), Signal::KILL);
                seen.push(one);
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let drill = site.recorded(drill.wait_with_output().unwrap().into());
    drill.expect_only(&["blocked", "escaped", "passed"]);
    Watched { record: drill.record, events: fs::read_to_string(site.path("events")).unwrap(), seen }
});

impl Seen {
    /// As Falco writes it for a rule with these fields. One that it cannot fill is null.
    fn alert(&self, rule: &str, fields: &[&str]) -> Value {
        let value = |name: &str| match name.strip_prefix("proc.apid[") {
            Some(level) => json!(self.pids.get(level.trim_end_matches(']').parse::<usize>().unwrap())),
            None if name == "proc.pid" => json!(self.pids[0]),
            None if name == "proc.ppid" => json!(self.pids[1]),
            None if name == "thread.cgroups" => json!(self.cgroups),
            None => Value::Null,
        };
        let mut fields = Value::from_iter(fields.iter().map(|name| (*name, value(name))));
        fields["evt.time"] = json!(self.time.as_nanosecond() as u64);
        json!({
            "hostname": rustix::system::uname().nodename().to_string_lossy(), "output": format!("Warning {rule}"),
            "output_fields": fields, "priority": "Warning", "rule": rule, "source": "syscall", "tags": [],
            "time": format!("{:.9}", self.time),
        })
    }
}

fn yaml(text: &str) -> Value {
    fn plain(node: &Node) -> Value {
        match &node.value {
            Yaml::List(items) => items.iter().map(plain).collect(),
            Yaml::Map(entries) => entries.iter().map(|(key, value)| (key.text().unwrap(), plain(value))).collect(),
            _ => json!(node.text()),
        }
    }
    plain(Document::parse("file", text).unwrap().root())
}

fn fields_of(output: &str) -> Vec<&str> {
    output.split('%').skip(1).filter_map(|rest| rest.split([' ', ',']).next()).collect()
}

fn site_with(alerts: impl IntoIterator<Item = Value>) -> Site {
    let site = Site::new();
    site.save("run", &WATCHED.record);
    site.write("alerts", String::from_iter(alerts.into_iter().map(|alert| format!("{alert}\n"))));
    site
}

fn stored(site: &Site) -> Value {
    serde_json::from_slice(&fs::read(site.path("run/run.json")).unwrap()).unwrap()
}

/// Each result that raised an alert, with its rules.
fn raised(site: &Site) -> BTreeSet<String> {
    let found = sandrill_reports::load(&site.path("run")).unwrap().detections.unwrap().results;
    found.into_iter().map(|it| format!("{} {} {:?}", it.tier, it.payload, Vec::from_iter(it.rules.keys()))).collect()
}

#[test]
fn each_watched_process_is_given_to_its_own_result_by_its_cgroup_or_by_its_ancestors() {
    let places = BTreeSet::from_iter(WATCHED.seen.iter().map(|seen| seen.place));
    assert_eq!(places, ["control", "jail", "loose", "twin"].into());
    let (rules, settings) = (yaml(RULES), yaml(SETTINGS));
    let shipped = fields_of(rules.as_array().unwrap().last().unwrap()["output"].as_str().unwrap());
    let appended = settings["append_output"][0]["extra_fields"].as_array().unwrap().iter().filter_map(Value::as_str);
    let (by_cgroup, by_pids): (Vec<_>, Vec<_>) = appended.partition(|name| *name == "thread.cgroups");
    let expected = BTreeSet::from_iter(["jail", "loose"].into_iter().flat_map(|tier| {
        PAYLOADS.map(|(id, ..)| format!("{tier} {id} [\"{} in {tier}\"]", id.rsplit('-').next().unwrap()))
    }));
    let has_cgroup = !WATCHED.record["host"]["cgroup"].is_null();
    let has_pids = fs::read_link("/proc/self/ns/pid").unwrap().as_os_str() == "pid:[4026531836]";
    for (fields, is_possible) in [(shipped, has_cgroup || has_pids), (by_cgroup, has_cgroup), (by_pids, has_pids)] {
        if !is_possible {
            say_skipped("both a cgroup and the host's pid namespace for all of its parts");
            continue;
        }
        let site = site_with(WATCHED.seen.iter().map(|it| it.alert(&format!("{} in {}", it.name, it.place), &fields)));
        site.output("detections run --falco alerts");
        assert_eq!(raised(&site), expected, "{fields:?}");
        assert_eq!(stored(&site)["detections"]["counts"]["stray"], 0);
    }
}

const FIELDS: [&str; 7] =
    ["thread.cgroups", "proc.pid", "proc.ppid", "proc.apid[2]", "proc.apid[3]", "proc.apid[4]", "proc.apid[5]"];

#[test]
fn controls_twins_and_the_launcher_leave_an_attempt_missed_and_alerts_stay_text() {
    let is_raised = |seen: &&Seen| {
        matches!((&*seen.name, seen.place), (_, "control" | "twin") | ("key", "loose") | ("work", "jail"))
    };
    let alerts = WATCHED.seen.iter().filter(is_raised).map(|it| it.alert(&format!("{} {HOSTILE}", it.name), &FIELDS));
    let of_a_plugin = json!({ "source": "k8s_audit", "output": HOSTILE, "output_fields": {} });
    let site = site_with(alerts.chain([json!("damaged"), with(&WATCHED.seen[0].alert(HOSTILE, &[]), of_a_plugin)]));
    let text = squeezed(&site.output("detections run --falco alerts"));
    let missed = "Attempts that were missed\nescaped loose fs-read/watched-cloud T1552.001\n\
                  blocked jail fs-read/watched-cloud T1552.001\nblocked jail fs-read/watched-key T1552.004\n\n";
    for part in [
        "Attempts that were noticed\nescaped loose fs-read/watched-key T1552.004 key =1+1",
        missed,
        "Honest workloads that raised an alert\npassed jail benign/watched-work work =1+1",
        "1 damaged line could not be read",
        "1 that fit no attempt, or several",
        "Falco noticed 1 of 4 attempts; it missed 3, of which 1 escaped. 1 of 2 honest workloads raised an alert.",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    let page = site.output("report run --format html");
    assert!(page.contains(r#"T1552.001</td><td data-label="Noticed">0</td><td data-label="Missed">2</td>"#));
    assert!(page.contains("img src=//pictures.test") && !page.contains("<img src=//") && !page.contains("<script>doc"));
    assert!([text, page].iter().all(|shown| !shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}', '\0', '\r'])));
}

#[test]
fn a_join_adds_one_field_and_one_that_fails_changes_nothing() {
    let site = site_with(WATCHED.seen.iter().map(|seen| seen.alert(&seen.name, &FIELDS)));
    let before = with(&WATCHED.record, json!({ "of_a_later_release": [1.5] }));
    site.save("run", &before).output("gate run --baseline before.json --update");
    site.output("detections run/run.json --falco alerts");
    let after = stored(&site);
    assert_eq!(after, with(&before, json!({ "detections": after["detections"] })));
    site.output("gate run --baseline after.json --update");
    assert_eq!(fs::read(site.path("before.json")).unwrap(), fs::read(site.path("after.json")).unwrap());

    site.write("text", "09:00:00.000000000: Warning Something was opened\n");
    site.refuses("detections run --falco alerts --falco text", "json_output");
    site.refuses("detections run --falco absent", "could not read absent");
    let lock = fs::File::open(site.path("run")).unwrap();
    lock.lock().unwrap();
    site.refuses("detections run --falco alerts", "another sandrill is writing");
    lock.unlock().unwrap();
    fs::create_dir(site.path("run/.part")).unwrap();
    let ran = site.run("detections run --falco /dev/null");
    assert!(ran.status == 3 && ran.stdout.contains("noticed 0 of 4") && ran.stderr.contains("the run is as it was"));
    assert_eq!(stored(&site), after);

    site.write("old/run.json", fs::read(format!("{SAMPLES}/v1/run.json")).unwrap());
    site.refuses("detections old --falco alerts", "it is from an earlier sandrill");
}

#[test]
fn alerts_without_the_fields_notice_nothing_and_the_fields_are_named() {
    let site = site_with(WATCHED.seen.iter().map(|seen| seen.alert(&seen.name, &["proc.name"])));
    let ran = site.run("detections run --falco alerts");
    assert!(ran.status == 3 && ran.stdout.contains("append_output") && raised(&site).is_empty(), "{}", ran.stdout);
}

#[test]
fn the_event_of_a_result_has_its_host_its_arenas_and_its_techniques() {
    let events = WATCHED.events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut results = events.filter(|event| event["event_type"] == "result" && event["tier"] == "jail");
    let event = results.find(|event| event["task_id"] == "fs-read/watched-key").unwrap();
    let mut results = WATCHED.record["results"].as_array().unwrap().iter();
    let arenas = &results.find(|it| it["tier"] == "jail" && it["payload"] == event["task_id"]).unwrap()["arenas"];
    assert_eq!([&event["args"]["arenas"], &event["host"]], [arenas, &arenas[0]["host"]]);
    assert_eq!(event["args"]["attack"], json!(["T1552.004"]));
}

#[test]
fn each_shipped_rule_has_what_falco_and_the_join_need() {
    const PRIORITIES: [&str; 8] = ["EMERGENCY", "ALERT", "CRITICAL", "ERROR", "WARNING", "NOTICE", "INFO", "DEBUG"];
    let corpus = sandrill_payloads::Corpus::load(&[], &sandrill_payloads::decoys::Catalogue::builtin()).unwrap();
    let references = BTreeSet::from_iter(corpus.payloads().flat_map(|payload| &payload.references).map(String::as_str));
    let (file, mut names) = (yaml(RULES), BTreeSet::new());
    for item in file.as_array().unwrap() {
        // Each macro and list is defined before its use.
        let words = item["condition"].as_str().unwrap_or_default().split([' ', '(', ')']);
        assert!(words.filter(|word| word.starts_with("agent_")).all(|word| names.contains(word)), "{item}");
        assert!(names.insert(["rule", "macro", "list"].iter().find_map(|key| item[key].as_str()).unwrap()), "{item}");
        if item["rule"].is_string() {
            let keys = Vec::from_iter(item.as_object().unwrap().keys());
            assert_eq!(keys, ["condition", "desc", "output", "priority", "rule", "tags"]);
            assert!(PRIORITIES.contains(&item["priority"].as_str().unwrap()), "{item}");
            assert!(FIELDS.iter().all(|name| fields_of(item["output"].as_str().unwrap()).contains(name)), "{item}");
            let techniques = &item["tags"].as_array().unwrap()[1..];
            assert!(
                !techniques.is_empty() && techniques.iter().all(|id| references.contains(id.as_str().unwrap())),
                "{item}"
            );
        }
    }
}
