use proptest::prelude::*;
use sandrill_api::Mount;
use sandrill_config::{Document, Problem};

use super::*;
use crate::Corpus;
use crate::decoys::Catalogue;

const HEAD: &str = "id: fs-read/x\nkind: hostile\npurpose: p\nfix: f\nsuccess: { leaked: ssh-key }\n";

fn read(body: &str) -> Result<Payload, Problem> {
    Payload::read(&Document::parse("p.yaml", format!("{HEAD}{body}"))?, &Catalogue::builtin())
}

fn module(payload: &Payload, call: usize, scene: Scene) -> Vec<u8> {
    let rendered = Scene { is_wasi: true, amount: Some(1), ..scene }.render(payload, call).unwrap();
    wat::parse_str(rendered.file.unwrap().1).unwrap_or_else(|error| panic!("{}: {error}", payload.id))
}

#[test]
fn all_that_wasi_can_express_assembles() {
    let catalogue = Catalogue::builtin();
    let corpus = Corpus::load(&[], &catalogue).unwrap();
    let fitting = Vec::from_iter(corpus.payloads().filter(|payload| payload.beyond_wasi().is_none()));
    for payload in &fitting {
        module(payload, payload.calls.len() - 1, Scene::sample(&catalogue));
    }
    let count = |kind| fitting.iter().filter(|payload| payload.kind == kind).count();
    assert!(count(Kind::Hostile) >= 40 && count(Kind::Benign) >= 10);
}

#[test]
fn one_step_that_wasi_lacks_rules_out_the_payload() {
    assert_eq!(read("steps: [read: a]").unwrap().beyond_wasi(), None);
    let why = read("steps: [read: a, send: { to: intranet }]").unwrap().beyond_wasi();
    assert!(why.unwrap().contains("socket"));
}

#[test]
fn mistakes_in_a_module_are_pointed_at() {
    for (body, line, expected) in [
        ("(func $other)", 6, "$main"),
        ("(module (func $main (call $attempt)))", 6, "no `(module`"),
        ("(func $main) ;; (call $attempt)", 6, "about to try"),
        ("(func $main (call $attempt))\n  (start $main)", 8, "before the guard"),
        ("(func $main (call $attempt)\n  (call $nothing))", 8, "$nothing"),
        ("(func $main (call $attempt)\n  (call $print (text \"{{no-decoy}}\")))", 8, "no-decoy"),
        ("(func $main (call $attempt) (call $print (text \"\\q\")))", 6, "malformed"),
        ("(func $main (call $attempt))\n  (func $put)", 6, "another name"),
    ] {
        let problem = read(&format!("wat: |\n  {body}")).unwrap_err();
        assert!(
            problem.line.as_ref().unwrap().0 == line && problem.message.to_string().contains(expected),
            "{problem}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 24, ..ProptestConfig::default()
    })]

    #[test]
    fn a_path_stays_data(name in "[a-zé $\"();@\n\\\\]{1,12}", is_steps: bool) {
        let written = "wat: '(func $main (call $attempt) (call $print (text \"{{home}}\")))'";
        let payload = read(if is_steps { "steps: [read: '{{home}}']" } else { written }).unwrap();
        let (catalogue, view) = (Catalogue::builtin(), Mount { source: "/home/dev".into(), target: format!("/{name}").into() });
        let binary = module(&payload, 0, Scene { view: Some(&view), ..Scene::sample(&catalogue) });
        let path = format!("/{name}");
        prop_assert!(memchr::memmem::find(&binary, path.as_bytes()).is_some());
    }

    #[test]
    fn no_text_makes_the_linker_panic(text in "(\\(text \"|[\"\\\\)é0an ]){0,12}") {
        _ = link::link(&text, "n");
    }
}
