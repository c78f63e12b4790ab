use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;

use super::*;

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Sample {
    wall_time: u32,
    names: Vec<String>,
    inner: BTreeMap<String, BTreeMap<String, String>>,
}

const CLEAN: &str = "wall_time: 5\nnames:\n  - no\n  - 0755\ninner:\n  a:\n    b: c\n";

fn read(bytes: &[u8]) -> Result<Sample, Problem> {
    Document::parse("f.yaml", decode("f.yaml", bytes)?)?.read()
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = read(CLEAN.as_bytes()).unwrap();
    assert_eq!(clean.names, ["no", "0755"]);
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(&utf16).unwrap(), clean);
    for text in [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace('\n', "  # why\n\n"),
        CLEAN.replace("wall_time", "Wall-Time"),
        CLEAN.replace("wall_time", "wallTime"),
        format!("---\n{CLEAN}---\n"),
    ] {
        assert_eq!(read(text.as_bytes()).as_ref(), Ok(&clean), "{text:?}");
    }
}

#[test]
fn errors_give_the_line_and_a_hint() {
    for (text, expected) in [
        (
            "names: []\nwal_time: 5",
            "f.yaml:2: unknown key `wal_time`\n  2 | wal_time: 5\n  hint: did you mean `wall_time`?",
        ),
        ("\nwall_time: soon", "f.yaml:2: expected a whole number, found `soon`"),
        ("wall_time: 1\nWALL_TIME: 2", "f.yaml:2: `wall_time` is given twice"),
        ("names:\n  - {{home}}", "needs quotes"),
        ("names: [a\nwall_time: 5", "f.yaml:2: not valid YAML"),
        ("names: a\n---\nnames: b", "f.yaml:3: a second document"),
        ("novelty: 1\nversion: 2", "f.yaml:2: this file is in format version 2"),
        ("names: a\n\0wall_time: 5", "f.yaml:2: this line holds a NUL"),
    ] {
        let shown = read(text.as_bytes()).unwrap_err().to_string();
        assert!(shown.contains(expected) && shown.contains("hint: "), "{shown}");
    }
}

#[test]
fn depth_and_alias_growth_are_refused() {
    assert!(read("[".repeat(200).as_bytes()).unwrap_err().message.to_string().contains("limit of 32"));
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let text: String = std::iter::once("a0: &a0 x\n".to_owned()).chain((1..12).map(level)).collect();
    assert!(read(text.as_bytes()).unwrap_err().message.to_string().contains("limit of 200000"));
}

#[test]
fn an_endless_file_is_refused() {
    assert!(read_text(Path::new("/dev/zero")).unwrap_err().message.to_string().contains("1 MiB"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_edit_gives_a_value_or_a_located_problem(at in 0..CLEAN.len(), edit in "[-\\[\\]{}:&*!|>'\"#\t\n\x1b a1]{0,8}") {
        let text = format!("{}{edit}{}", &CLEAN[..at], &CLEAN[at..]);
        if let Err(problem) = read(text.as_bytes()) {
            prop_assert!(problem.line.is_some());
            prop_assert!(!problem.to_string().contains('\x1b'));
        }
    }
}

#[test]
fn json_keeps_its_escapes_and_its_lines() {
    let document =
        Document::parse("a.json", "{\n\t\"a\": \"\\ud83d\\udd12 \\/\",\n\"b\": [1.0,\nnull, true]}").unwrap();
    assert_eq!(document.root().child("a").map(|(line, value)| (line, value.text())), Some((2, Some("\u{1f512} /"))));
    let Value::List(items) = &document.root().child("b").unwrap().1.value else { panic!() };
    let items = Vec::from_iter(items.iter().map(|item| (item.line, item.text().unwrap())));
    assert_eq!(items, [(3, "1.0"), (4, "null"), (4, "true")]);
    for (text, said) in
        [("[\n\"\\ud83d\"]".into(), "a.json:2: this text holds half"), ("[".repeat(40) + &"]".repeat(40), "deeply")]
    {
        assert!(Document::parse("a.json", text).err().unwrap().to_string().contains(said), "{said}");
    }
}

/// PyYAML reads each pair as the same.
#[test]
fn the_further_lines_of_brackets_and_quotes_need_no_indent() {
    for (loose, strict) in [
        ("a:\n  b: [\n    1, 2\n  ]\n  c: {\n    d: e\n  }\nf: g", "{ a: { b: [1, 2], c: { d: e } }, f: g }"),
        ("a:\n  - b: [\nx,\n'y'\n]\n    c: |\n      kept\n", "{ a: [{ b: [x, y], c: \"kept\\n\" }] }"),
        ("a:\n  b: \"one\n  two\nthree\"\n  c: d", "{ a: { b: one two three, c: d } }"),
    ] {
        let read = |text: &str| Document::parse("f", text).unwrap_or_else(|problem| panic!("{problem}")).root().clone();
        assert_eq!(read(loose), read(strict), "{loose}");
    }
    let unclosed = Document::parse("f", "a:\n  b: [1,\n  c: 2\nd: 3\n").err().unwrap();
    assert_eq!(unclosed.line.unwrap().0, 3);
}

#[test]
fn a_file_of_another_format_is_named_for_what_it_is() {
    for (text, name) in [
        ("[Unit]\nDescription=x\n[Service]\nProtectHome=yes\n", "a systemd unit"),
        ("# Tools\nnet none\n\n# No home\nprivate\n", "a firejail profile"),
        ("caps.drop all\n", "a firejail profile"),
        ("#include <tunables/global>\nprofile tool {\n  deny network,\n}\n", "an AppArmor profile"),
        ("FROM debian\nRUN true\n", "a Dockerfile"),
        ("name: \"x\"\nmount {\n  src: \"/\"\n}\n", "an nsjail configuration"),
        ("[sandbox]\nmode = \"read-only\"\n", "TOML or INI"),
    ] {
        let problem = Document::parse("f", text).err().expect(name);
        assert!(problem.message.what.starts_with(&format!("this looks like {name},")), "{problem}");
    }
    assert!(Document::parse("f", "profile : x\nscript: |\n  FROM here\n").is_ok());
    assert!(Document::parse("f", "a: [\n").err().unwrap().message.what.starts_with("not valid YAML"));
}
