use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::nsjail::config::parse::Node;

const AWKWARD: &str = "(\\{A\\}|\\$\\{b\\}|\\{\\{ C \\}\\}|[{}$\"'\\\\#\n\r\0 07a]|\\PC){0,8}";

/// A message with some fields set to whichever of the given values suits their type.
fn message<M: Message + Default + std::fmt::Debug>() -> impl Strategy<Value = M> {
    let number = prop_oneof![0..6i128, any::<i32>().prop_map_into(), any::<u64>().prop_map_into()];
    vec((select(M::FIELDS), number, AWKWARD), 0..M::FIELDS.len().min(24)).prop_map(|fields| {
        let mut message = M::default();
        for (field, number, text) in fields {
            for value in [Value::Word(number.to_string()), Value::Text(text.into())] {
                _ = message.set(field, &Node { line: 1, value }, Syntax::Text);
            }
        }
        message
    })
}

prop_compose! {
    fn config()(
        config in message::<Config>(),
        mounts in vec((message::<Mount>(), vec(any::<u8>(), 0..8)), 0..3),
        (uidmap, traffic_rule, exec_bin) in (vec(message(), 0..2), vec(message(), 0..2), prop::option::of(message())),
        net in prop::option::of((message::<UserNet>(), prop::option::of(message()), vec(message(), 0..2))),
    ) -> Config {
        let mount = mounts.into_iter().map(|(mount, src_content)| Mount { src_content, ..mount }).collect();
        let user_net = net.map(|(net, pasta, rule4)| UserNet { pasta, rule4, ..net });
        Config { mount, uidmap, traffic_rule, exec_bin, user_net, ..config }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 96, ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back(config in config()) {
        prop_assert_eq!(read(&config.to_text()), config);
    }

    #[test]
    fn any_edit_gives_a_configuration_or_a_problem_with_a_line_and_a_hint(
        text in select(&[WORKER, SERVICE, SERVICE_JSON][..]),
        edits in vec((any::<Index>(), 0..4usize, "[-\\[\\]{}<>:,;$'\"#\\\\\n uxé0aA]{0,4}"), 1..4),
        block in AWKWARD,
    ) {
        let mut text: Vec<char> = text.chars().collect();
        for (at, cut, new) in edits {
            let at = at.index(text.len());
            text.splice(at..text.len().min(at + cut), new.chars());
        }
        let text = String::from_iter(text);
        let values = [("TIMEOUT", "1"), ("NEW_USER", "t"), ("JOB", ""), ("JOB_DIR", "/j"), ("SHARED_MOUNTS", &block)];
        if let Err(problem) = read_with(&text, &values) {
            prop_assert_eq!(problem.message.to_string().lines().count(), 2, "{}", problem);
            prop_assert!((1..=text.lines().count()).contains(&problem.line.unwrap().0));
        }
    }

    #[test]
    fn any_flags_apply_or_get_a_hint(flags in vec("-{0,2}[a-zA-Z=:é0\n]{0,4}", 0..4)) {
        if let Err(message) = Config::default().apply_flags(&flags) {
            prop_assert_eq!(message.to_string().lines().count(), 2, "{}", message);
        }
    }
}
