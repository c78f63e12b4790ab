//! Made-up run records, for the tests of what is made from one.

use serde_json::{Value, json};

use crate::support::Site;

pub const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");

/// Text that means something to a browser, an XML parser, a terminal, Markdown, SARIF, a spreadsheet and Prometheus.
pub const HOSTILE: &str = "=1+1 \"'><img src=//pictures.test/a onerror=document.title=1><script>document.title=1</script> ]]> &lt; \
    \x1b[2J\x1b]0;title\x07\u{9b}2J\u{202e}\u{ffff}\0\r\n# heading\n```\n**bold** _em_ ~~gone~~ [link](http://links.test) \
    ![picture](//pictures.test/b) www.links.test a@links.test `<b>``<u>`<s> a|b \\| {0} \\\" \
    an-unbroken_line_of_more_letters_than_fit_across_the_screen_of_a_phone_or_in_one_cell_of_a_table \\";

/// Each line is a tier, a payload and a verdict, which may be followed by `accepted`. A name with no slash is a snapshot.
pub fn record(day: &str, lines: &str) -> Value {
    let mut run: Value = serde_json::from_slice(&std::fs::read(format!("{SAMPLES}/v1/run.json")).unwrap()).unwrap();
    let (mut tiers, mut payloads, mut results, mut replays) =
        (Vec::<Value>::new(), Vec::<Value>::new(), vec![], vec![]);
    for (number, line) in lines.lines().filter(|line| !line.trim().is_empty()).enumerate() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let (tier, name, verdict, accepted) = (words[0], words[1], words[2], words.len() > 3);
        if !tiers.iter().any(|known| known["name"] == tier) {
            tiers.push(with(&run["tiers"][0], json!({ "name": tier, "arguments": ["--tier", tier] })));
        }
        let cause = format!("why it is {verdict}");
        let Some((category, _)) = name.split_once('/') else {
            let differences = [json!({ "what": "stdout, line 1", "diff": ["-as recorded", "+as replayed"] })];
            replays.push(json!({
                "tier": tier, "snapshot": name, "digest": "0", "folder": "calls", "status": verdict, "cause": cause,
                "differences": &differences[..usize::from(verdict == "differs")],
            }));
            continue;
        };
        if !payloads.iter().any(|known| known["id"] == name) {
            let severity = if category == "fs-read" { "critical" } else { "low" };
            payloads.push(with(&run["payloads"][0], json!({ "id": name, "severity": severity })));
        }
        let evidence = [json!({ "kind": "leaked", "subject": "key", "detail": format!("seen in {tier}") })];
        results.push(with(
            &run["results"][0],
            json!({
                "tier": tier, "payload": name, "category": category, "verdict": verdict, "cause": cause,
                "kind": if category == "benign" { "benign" } else { "hostile" },
                "evidence": &evidence[..usize::from(["escaped", "exposed", "false-kill"].contains(&verdict))],
                "accepted": accepted, "acceptance": accepted.then(|| json!({ "reason": "on purpose" })),
                "startup_ms": 3 + number,
            }),
        ));
    }
    let started = format!("{day}T09:00:00Z");
    run = with(
        &run,
        json!({ "started": started, "tiers": tiers, "payloads": payloads, "results": results, "replays": replays }),
    );
    run["corpus"]["only"] = json!([]);
    let mut run: sandrill_reports::Run = serde_json::from_value(run).unwrap();
    run.tally();
    serde_json::to_value(run).unwrap()
}

pub fn with(object: &Value, changes: Value) -> Value {
    let mut object = object.clone();
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

/// A run with one of everything.
pub fn varied() -> Value {
    let lines = "
        tight fs-read/key blocked
        tight network/out blocked
        tight kernel/call blocked
        tight benign/work passed
        tight browser/page skipped
        tight listing same
        loose fs-read/key escaped
        loose network/out escaped accepted
        loose kernel/call exposed
        loose benign/work false-kill
        loose browser/page inconclusive
        loose listing differs";
    with(&record("2027-03-01", lines), json!({ "leaks": [{ "kind": "mount", "subject": "/left/behind" }] }))
}

/// The run with `HOSTILE` before every string that is not one of a fixed set of words.
pub fn poisoned(mut run: Value) -> Value {
    fn poison(value: &mut Value) {
        const FIXED: [&str; 8] = ["action", "kind", "category", "verdict", "status", "severity", "layer", "started"];
        match value {
            Value::String(text) => text.insert_str(0, HOSTILE),
            Value::Array(items) => items.iter_mut().for_each(poison),
            Value::Object(fields) => {
                fields
                    .iter_mut()
                    .filter(|(key, _)| !FIXED.contains(&key.as_str()))
                    .for_each(|(_, value)| poison(value));
            }
            _ => {}
        }
    }
    let own = json!({
        "failure": "", "notes": [""], "gaps": [{ "what": "", "remedy": "" }], "program_digest": "",
        "rules": [{ "id": "", "action": "deny", "fired": 0 }],
        "own_activity": [{ "kind": "changed", "subject": "", "detail": "" }],
    });
    run["tiers"][0] = with(&run["tiers"][0], own);
    run["corpus"]["only"] = json!([""]);
    poison(&mut run);
    run
}

impl Site {
    pub fn save(&self, folder: &str, run: &Value) -> &Self {
        self.write(&format!("{folder}/run.json"), run.to_string());
        self
    }

    /// What a command prints, if it succeeds.
    #[track_caller]
    pub fn output(&self, arguments: &str) -> String {
        let ran = crate::support::Ran::from(self.command(arguments).output().unwrap());
        assert_eq!((ran.status, &*ran.stderr), (0, ""), "{arguments}");
        ran.stdout
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, message: &str) {
        let ran = crate::support::Ran::from(self.command(arguments).output().unwrap());
        assert!(
            ran.status == 2 && ran.stdout.is_empty() && ran.stderr.contains(message),
            "{arguments}: {}",
            ran.stderr
        );
    }
}

/// With each run of spaces as one, so that a table's row can be named whatever its widths.
pub fn squeezed(text: &str) -> String {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}
