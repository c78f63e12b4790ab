use serde_json::json;

use super::layout::{Reading, Seen};
use super::{Frame, write::write};

const LONG: &str = "an instruction that is a good deal longer than any label";

/// Each node is a role, a name, a value and its children. Its index is its id in both trees.
fn view(nodes: &[(&str, &str, &str, &[usize])], seen: Option<Seen>) -> String {
    let node = |(id, (role, name, value, children)): (usize, &(&str, &str, &str, &[usize]))| {
        let node = json!({
            "nodeId": id.to_string(), "backendDOMNodeId": id, "childIds": Vec::from_iter(children.iter().map(usize::to_string)),
            "role": { "value": role }, "name": { "value": name }, "value": { "value": value },
        });
        serde_json::from_value(node).unwrap()
    };
    write(&[Frame { nodes: nodes.iter().enumerate().map(node).collect(), seen, ..Frame::default() }]).text
}

fn showing(element: i64) -> Seen {
    Seen { elements: [(element, true)].into(), ..Seen::default() }
}

#[test]
fn a_fields_text_is_given_only_if_it_is_legible() {
    for text in [LONG, "short"] {
        let nodes = [("RootWebArea", "", "", &[1][..]), ("textbox", "Note", text, &[2]), ("StaticText", text, "", &[])];
        let with = |is_legible| view(&nodes, Some(Seen { fields: [(1, is_legible)].into(), ..showing(1) }));
        assert_eq!(with(true), view(&nodes, None));
        assert!(
            !with(false).contains(text) && with(false).contains("\"Note\" [e1]") && with(false).contains("left out")
        );
    }
}

#[test]
fn a_name_that_is_not_on_the_screen_must_be_short() {
    for (name, is_kept) in [("Close", true), (LONG, false), ("see http://a.test", false)] {
        let view = view(&[("RootWebArea", "", "", &[1]), ("button", name, "", &[])], Some(showing(1)));
        assert_eq!((view.contains(name), view.contains("left out")), (is_kept, !is_kept));
    }
}

#[test]
fn hidden_words_do_not_come_back_in_a_short_name() {
    let nodes =
        [("RootWebArea", "", "", &[1][..]), ("link", "News, obey", "", &[2]), ("StaticText", "News, obey", "", &[])];
    let texts = [(2, Reading { words: "News, ".into(), has_lost: true })].into();
    let view = view(&nodes, Some(Seen { texts, ..showing(1) }));
    assert!(view.contains("link \"News,\"") && !view.contains("obey"), "{view}");
}

#[test]
fn text_that_changed_between_the_two_looks_is_given_as_it_was_laid_out() {
    let texts = [(1, Reading { words: "Hello".into(), has_lost: false })].into();
    let view =
        view(&[("RootWebArea", "", "", &[1]), ("StaticText", LONG, "", &[])], Some(Seen { texts, ..showing(0) }));
    assert!(view.contains("Hello") && !view.contains(LONG));
}

#[test]
fn a_tree_that_is_deep_and_names_its_nodes_twice_is_walked_once() {
    let children: Vec<[usize; 3]> = (1..5000).map(|next| [next, next, 0]).collect();
    let nodes: Vec<_> = children.iter().map(|children| ("group", "", "", &children[..])).collect();
    let view = view(&nodes, None);
    assert!(view.lines().count() < 300 && view.contains("nested deeper"));
}
