//! `sandrill history`

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use crate::records::{SAMPLES, record, squeezed, varied, with};
use crate::support::Site;

const FILE: &str = "sandrill-history.db";

/// It has the runs `1` to `4`, a month apart.
fn months() -> Site {
    let site = Site::new();
    let verdicts =
        [("blocked", "escaped"), ("inconclusive", "escaped"), ("escaped", "blocked"), ("escaped", "skipped")];
    for (month, (opened, mended)) in (1..).zip(verdicts) {
        let lines = format!("a fs-read/opened {opened}\na fs-read/mended {mended}\nb fs-read/opened blocked");
        let mut run = record(&format!("2027-0{month}-01"), &lines);
        if month >= 3 {
            run["tiers"][0]["configuration_digest"] = "other".into();
        }
        site.save(&month.to_string(), &run);
    }
    site
}

#[test]
fn it_says_when_each_payload_first_escaped_in_whatever_order_runs_come() {
    let site = months();
    site.save("replay", &record("2027-05-01", "a listing differs"));
    site.output("history add 4 replay 1");
    site.output("history add 3 2");
    let shown = squeezed(&site.output("history show --tier a"));
    let wanted = "
2027-01-01 09:00 UTC 1 of 2 1 0 0 of 0 0 - 0 3.0 / 4.0 2
2027-02-01 09:00 UTC 0 of 1 1 0 0 of 0 0 - 1 inconclusive 3.0 / 4.0 2
2027-03-01 09:00 UTC 1 of 2 1 0 0 of 0 0 - 0 3.0 / 4.0 2 changed: configuration
2027-04-01 09:00 UTC 0 of 1 1 0 0 of 0 0 - 1 skipped 3.0 / 4.0 2
2027-05-01 09:00 UTC - - - - - 1 of 1 0 - -

payload first escaped last blocked before runs now cause at first
fs-read/opened 2027-03-01 09:00 UTC 2027-01-01 09:00 UTC 2 escaped why it is escaped
fs-read/mended 2027-01-01 09:00 UTC never 2 skipped why it is escaped
";
    assert!(shown.ends_with(wanted) && !shown.contains("Tier b"), "{shown}");
    assert!(site.output("history show --tier b").ends_with("No escape is recorded.\n"));
    site.refuses("history show --tier c", "unknown tier");
}

#[test]
fn adding_a_run_again_changes_nothing_even_from_many_processes() {
    let site = months();
    let start = |_| site.command("history add 1 2 1").stdout(std::process::Stdio::piped()).spawn().unwrap();
    let outputs = [(); 4].map(start).map(|child| child.wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()));
    let said: String = outputs.iter().map(|output| String::from_utf8_lossy(&output.stdout)).collect();
    assert_eq!((said.matches("added: ").count(), said.matches("already there: ").count()), (2, 10));
    let before = site.output("history show");
    assert_eq!(site.output("history add 2/run.json"), "already there: 2/run.json\n");
    assert!(before.starts_with("The history has 2 runs.") && before == site.output("history show"));
}

#[test]
fn a_run_that_cannot_be_added_leaves_the_history_as_it_was() {
    let site = months();
    site.save("shard", &with(&varied(), json!({ "shard": { "number": 1, "of": 2 } })));
    site.save("timeless", &with(&varied(), json!({ "started": "last week" })));
    site.save("doubled", &record("2027-06-01", "a fs-read/key blocked\na fs-read/key escaped"));
    site.refuses("history add shard", "sandrill merge");
    site.refuses("history show", "there is no history");
    assert!(!site.path(FILE).exists());
    site.output("history add 1");
    let before = site.output("history show");
    for (run, message) in [("timeless", "no valid time"), ("doubled", "twice"), ("nowhere", "could not read")] {
        site.refuses(&format!("history add 2 {run}"), message);
    }
    assert_eq!(site.output("history show"), before);
}

#[test]
fn a_foreign_newer_or_cut_file_is_named_and_left_alone() {
    let site = months();
    site.output("history add 1 2");
    let whole = fs::read(site.path(FILE)).unwrap();
    site.write("cut", &whole[..whole.len() / 2]);
    site.write("notes", "These are somebody's notes, and no database. ".repeat(9));
    Connection::open(site.write("newer", &whole)).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    Connection::open(site.path("other")).unwrap().execute_batch("CREATE TABLE runs (id)").unwrap();
    for (file, message) in [
        ("cut", "cut short"),
        ("notes", "not a sandrill history"),
        ("other", "not a sandrill history"),
        ("newer", "version 2"),
    ] {
        let before = fs::read(site.path(file)).unwrap();
        site.refuses(&format!("history add 3 --db {file}"), message);
        site.refuses(&format!("history show --db {file}"), message);
        assert!(fs::read(site.path(file)).unwrap() == before, "{file}");
    }
}

#[test]
fn a_history_of_version_1_opens_knows_its_runs_and_takes_more() {
    let site = months();
    let sample = fs::read_to_string(format!("{SAMPLES}/v1/history.sql")).unwrap();
    Connection::open(site.path(FILE)).unwrap().execute_batch(&sample).unwrap();
    let added = site.output(&format!("history add {SAMPLES}/v1 1"));
    assert!(added.starts_with("already there: ") && added.ends_with("\nadded: 1\n"), "{added}");
    let shown = squeezed(&site.output("history show"));
    for line in [
        "The history has 2 runs.\n",
        "\n2026-12-25 07:06 UTC 2 of 2 0 0 0 of 0 0 - 0 4.8 / 10.3 2\n",
        "\nfs-read/sample 2026-12-25 07:06 UTC never 1 escaped files in /home/dev can be read\n",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
}
