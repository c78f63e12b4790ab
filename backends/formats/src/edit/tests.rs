use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::yaml::{self, Change};
use super::{protobuf, words};

fn edited(text: &str, path: &str, change: Change) -> Option<String> {
    yaml::apply(text, &Vec::from_iter(path.split('.')), &change)
}

#[test]
fn an_edit_keeps_the_comments_and_the_layout() {
    use Change::{Push, Remove, Set};
    for (text, path, change, expected) in [
        ("# top\na: 1 # why\nb: 2\n", "0.a", Set(json!("no")), "# top\na: \"no\" # why\nb: 2\n"),
        ("a: 'é' # why\n", "0.b.c", Set(json!([1])), "a: 'é' # why\nb:\n  c:\n    - 1\n"),
        ("a:\nb: 2\n", "0.a", Push(json!("x")), "a:\n  - x\nb: 2\n"),
        ("a:\n- x # one\nb: 2", "0.a", Push(json!({ "k": true })), "a:\n- x # one\n- { k: true }\nb: 2"),
        ("a: [x, y] # both\n", "0.a", Push(json!("z")), "a: [x, y, z] # both\n"),
        ("a: [\n  x, # one\n]\n", "0.a", Push(json!("z")), "a: [\n  x, # one\n  z,\n]\n"),
        ("a:\n  - x # one\n  - y\n", "0.a.0", Remove, "a:\n  # one\n  - y\n"),
        ("a:\n  - x\nb: 1\n", "0.a.0", Remove, "a: []\nb: 1\n"),
        ("- a: 1\n  b: 2\n", "0.0.a", Remove, "- b: 2\n"),
        ("a: [x, y]\n", "0.a.1", Remove, "a: [x]\n"),
        ("a: 1\n---\nb: |\n  # text\nc: 2\n", "1.c", Remove, "a: 1\n---\nb: |\n  # text\n"),
        ("a:\n\tb: 1\n", "0.a.c", Set(json!(2)), "a:\n\tb: 1\n\tc: 2\n"),
        ("{\n\t\"a\": [\"x\"]\n}\n", "0.b", Set(json!("y")), "{\n\t\"a\": [\"x\"],\n\t\"b\": \"y\"\n}\n"),
        ("a: x # why\n", "0.a", Set(json!("p \\\n  q")), "a: |- # why\n  p \\\n    q\n"),
        (
            "x: &x {l: [p]}\na:\n  <<: *x\n",
            "0.a.l",
            Push(json!("q")),
            "x: &x {l: [p]}\na:\n  <<: *x\n  l:\n    - p\n    - q\n",
        ),
        ("x: &x [p]\na: *x\n", "0.a", Push(json!("q")), "x: &x [p]\na:\n  - p\n  - q\n"),
        ("# nothing yet\n", "0.a.b", Set(json!(1)), "# nothing yet\n\na:\n  b: 1\n"),
    ] {
        assert_eq!(edited(text, path, change).as_deref(), Some(expected), "{text}");
    }
}

#[test]
fn an_edit_that_would_change_something_else_too_is_refused() {
    assert_eq!(edited("a: &shared\n  k: 1\nb: *shared\n", "0.a.k", Change::Set(json!(2))), None);
    assert_eq!(edited("x: &x {k: 1}\na:\n  <<: *x\n  j: 1\n", "0.a.k", Change::Remove), None);
}

#[test]
fn a_command_line_keeps_its_quotes_and_its_breaks() {
    let line = "run \\\n  -v $(pwd):/a \\\n  -u $(id -u) 'an image'";
    let values = Vec::from_iter(words::split(line).into_iter().map(|word| word.value));
    assert_eq!(values, ["run", "-v", "$(pwd):/a", "-u", "$(id -u)", "an image"]);
    assert_eq!(words::splice(line, 3..5, ""), "run \\\n  -v $(pwd):/a 'an image'");
    assert_eq!(words::splice(line, 1..1, "--init"), "run \\\n  --init \\\n  -v $(pwd):/a \\\n  -u $(id -u) 'an image'");
}

#[test]
fn protobuf_entries_are_found_among_comments_strings_and_placeholders() {
    let text = "a: 1 # b: 2\n{MOUNTS}\nm { s: \"}#\" }, c: \"x\" 'y'\nd: ${D}\n";
    let found = Vec::from_iter(protobuf::entries(text).into_iter().map(|entry| &text[entry.range]));
    assert_eq!(found, ["a: 1", "m { s: \"}#\" },", "c: \"x\" 'y'", "d: ${D}"]);
}

fn any_value() -> impl Strategy<Value = Value> {
    "[ -~é]{1,6}".prop_map(Value::from).prop_recursive(3, 12, 3, |inner| {
        let map = prop::collection::btree_map("[a-d]", inner.clone(), 1..3).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 1..3).prop_map(Value::from), map]
    })
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() })]

    /// `apply` checks each result itself, so it is enough that there is one.
    #[test]
    fn any_value_of_a_plain_file_can_be_set_and_removed(old in any_value(), new in any_value(), style in 0..3, turns: [usize; 3], depth in 0..4usize) {
        let file = json!({ "key": old, "other": "x" });
        let text = match style {
            0 => yaml::block(&file, "").replace("\n  ", " # note\n") + "\n",
            1 => format!("{file:#}"),
            _ => yaml::flow(&file, false),
        };
        let (mut path, mut value) = (vec!["0".to_owned(), "key".into()], &old);
        for turn in &turns[..depth] {
            let keys = value.as_object().map(|map| Vec::from_iter(map.keys().cloned()));
            let Some(keys) = keys.or(value.as_array().map(|items| (0..items.len()).map(|at| at.to_string()).collect())) else { break };
            value = yaml::get(value, &[&keys[turn % keys.len()]]);
            path.push(keys[turn % keys.len()].clone());
        }
        let push = (!value.is_object()).then(|| Change::Push(new.clone()));
        for change in [Change::Set(new), Change::Remove].into_iter().chain(push) {
            let result = edited(&text, &path.join("."), change.clone());
            prop_assert!(result.is_some(), "{change:?} at {path:?} in {text}");
            prop_assert_eq!(result.unwrap().matches("# note").count(), text.matches("# note").count());
        }
    }

    #[test]
    fn words_are_read_back_as_a_shell_reads_them(values in prop::collection::vec("[ -~\né]{0,6}", 1..5)) {
        let line = words::join(&values, false);
        prop_assert_eq!(&shlex::split(&line).unwrap(), &values);
        prop_assert_eq!(Vec::from_iter(words::split(&line).into_iter().map(|word| word.value)), values);
    }
}
