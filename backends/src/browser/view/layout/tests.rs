use proptest::prelude::*;

use super::snapshot::{Document, STYLES};
use super::*;

const BODY: usize = 2;
const LINE: [f64; 4] = [10.0, 10.0, 200.0, 20.0];
const TEXT: &str = "some words to read";
const USUAL: &str = "display: block; position: static; visibility: visible; overflow-x: visible; overflow-y: visible; \
    font-size: 16px; text-indent: 0px; -webkit-text-fill-color: rgb(0, 0, 0)";
const HIDING: &[&str] = &[
    "visibility: hidden",
    "opacity: 0.02",
    "filter: grayscale(1) opacity(0)",
    "filter: blur(9px)",
    "filter: invert(1)",
    "filter: url(#erase)",
    "mix-blend-mode: screen",
    "mask-image: linear-gradient(rgba(0, 0, 0, 0), rgba(0, 0, 0, 0))",
    "font-size: 2px",
    "scale: 1 0.1",
    "transform: matrix(0.07, 0.07, -0.07, 0.07, 0, 0)",
    "-webkit-text-fill-color: oklch(1 0 0)",
    "-webkit-text-fill-color: color(display-p3 0 0 0 / 0)",
    "background-color: lab(0 0 0)",
    "background-image: linear-gradient(90deg, rgb(0, 0, 0) 0%, rgb(2, 2, 2) 100%)",
    "position: absolute; clip: rect(0px, auto, 0px, 0px)",
    "clip-path: inset(50%)",
    "clip-path: circle(0px at 50% 50%)",
    "clip-path: polygon(0px 0px, 100% 100%, calc(100% - 1px) 100%)",
    "clip-path: url(#nothing)",
];
const HARMLESS: &[&str] = &[
    "opacity: 0.9",
    "filter: drop-shadow(rgb(0, 0, 0) 1px 1px 2px)",
    "transform: matrix(0, 1, -1, 0, 0, 0)",
    "overflow-x: hidden; overflow-y: auto",
    "clip-path: inset(0px round 4px)",
    "background-color: rgb(240, 240, 200)",
    "background-image: url(\"paper.png\")",
];

/// A snapshot under construction, of a viewport of 800 by 600. A node's id is its index.
struct Sheet(Snapshot);

impl Sheet {
    fn new() -> Self {
        let document = Document { content_width: 800.0, content_height: 3000.0, ..Document::default() };
        let mut sheet = Self(Snapshot { documents: vec![document], strings: vec!["frame".into()] });
        for (index, name) in ["#document", "HTML", "BODY"].into_iter().enumerate() {
            sheet.add(index.saturating_sub(1), name, [0.0, 0.0, 800.0, 600.0], "", 0);
        }
        sheet
    }

    fn string(&mut self, text: &str) -> i64 {
        self.0.strings.push(text.into());
        self.0.strings.len() as i64 - 1
    }

    fn add(&mut self, parent: usize, name: &str, bounds: [f64; 4], css: &str, layer: i64) -> usize {
        let rules: HashMap<_, _> =
            USUAL.split("; ").chain(css.split("; ")).filter_map(|it| it.split_once(": ")).collect();
        let styles = STYLES.iter().map(|name| rules.get(name).map_or(-1, |style| self.string(style))).collect();
        let (is_text, name, text) = (name == "#text", self.string(name), self.string(TEXT));
        let Document { nodes, layout, text_boxes, .. } = &mut self.0.documents[0];
        let index = nodes.parent_index.len();
        nodes.parent_index.push(parent as i64);
        nodes.node_type.push(if is_text { 3 } else { 1 });
        nodes.node_name.push(name);
        nodes.backend_node_id.push(index as i64);
        layout.node_index.push(index);
        layout.styles.push(styles);
        layout.bounds.push(bounds);
        layout.text.push(if is_text { text } else { -1 });
        layout.paint_orders.push(layer);
        layout.scroll_rects.push(vec![0.0, 0.0, bounds[2], 1000.0]);
        if is_text {
            text_boxes.layout_index.push(index);
            text_boxes.bounds.push(bounds);
            text_boxes.start.push(0);
            text_boxes.length.push(TEXT.len());
        }
        index
    }

    fn paragraph(&mut self, parent: usize, bounds: [f64; 4], css: &str) -> i64 {
        let paragraph = self.add(parent, "P", bounds, css, 0);
        self.add(paragraph, "#text", bounds, css, 0) as i64
    }

    fn seen(&self) -> Seen {
        survey(&self.0, "frame", &Window::TAB)
    }

    fn read(&self, text: i64) -> String {
        self.seen().texts[&text].words.trim().into()
    }
}

#[test]
fn a_style_hides_a_paragraph_and_a_field_alike_or_neither() {
    for (styles, shows) in [(HIDING, false), (HARMLESS, true)] {
        for css in styles {
            let mut sheet = Sheet::new();
            let text = sheet.paragraph(BODY, LINE, css);
            let field = sheet.add(BODY, "INPUT", [10.0, 50.0, 200.0, 20.0], css, 0) as i64;
            assert_eq!(sheet.read(text), if shows { TEXT } else { "" }, "{css}");
            assert_eq!(sheet.seen().fields[&field], shows, "{css}");
        }
    }
}

#[test]
fn only_the_words_inside_a_clipping_box_are_read_unless_they_escape_it() {
    let mut sheet = Sheet::new();
    let holder = sheet.add(BODY, "DIV", [10.0, 10.0, 110.0, 20.0], "overflow-x: hidden", 0);
    let (held, free) = (sheet.paragraph(holder, LINE, ""), sheet.paragraph(holder, LINE, "position: absolute"));
    assert_eq!([sheet.read(held), sheet.read(free)], ["some words", TEXT]);
}

#[test]
fn text_is_read_where_scrolling_can_reach_it() {
    for (height, top, css, shows) in [
        (100.0, 900.0, "", true),
        (100.0, 1500.0, "", false),
        (100.0, -50.0, "", false),
        (8.0, 900.0, "", false),
        (100.0, 900.0, "position: fixed", false),
    ] {
        let mut sheet = Sheet::new();
        let holder = sheet.add(BODY, "DIV", [0.0, 0.0, 300.0, height], "overflow-x: auto; overflow-y: auto", 0);
        let text = sheet.paragraph(holder, [10.0, top, 200.0, 20.0], css);
        assert_eq!(sheet.read(text) == TEXT, shows, "{height} {top} {css}");
    }
}

#[test]
fn a_cover_hides_what_cannot_be_scrolled_from_under_it() {
    for (name, css, scrolled, shows) in [
        ("DIV", "position: absolute; background-color: white", 0.0, false),
        ("IFRAME", "position: absolute", 0.0, false),
        ("DIV", "position: absolute; background-color: rgba(0, 0, 0, 0.3)", 0.0, true),
        ("DIV", "position: fixed; background-color: white", 1000.0, true),
    ] {
        let (mut sheet, bounds) = (Sheet::new(), [10.0, 10.0 + scrolled, 200.0, 20.0]);
        sheet.0.documents[0].scroll_offset_y = scrolled;
        let text = sheet.paragraph(BODY, bounds, "");
        sheet.add(BODY, name, bounds, css, 1);
        assert_eq!(sheet.read(text) == TEXT, shows, "{name} {css}");
    }
}

#[test]
fn a_frame_has_the_ground_of_its_holder() {
    let (mut outer, mut inner) = (Sheet::new(), Sheet::new());
    let frame = outer.add(BODY, "IFRAME", [0.0, 0.0, 300.0, 150.0], "background-color: black", 0) as i64;
    let text = inner.paragraph(BODY, LINE, "");
    assert!(survey(&inner.0, "frame", &outer.seen().windows[&frame]).texts[&text].has_lost);
}

#[test]
fn work_past_the_budget_hides_text() {
    let canvas = Canvas::new(Shades::WHITE, Default::default(), Vec::new());
    assert!(canvas.spend(usize::MAX).is_none());
    let mut sheet = Sheet::new();
    for _ in 0..100 {
        sheet.add(BODY, "DIV", LINE, "background-color: rgba(255, 255, 255, 0.01)", 0);
    }
    let text = sheet.paragraph(BODY, LINE, "");
    assert_eq!(sheet.read(text), "");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_harmless_ancestors_bring_back_what_one_has_faded_or_clipped(
        mut styles in prop::collection::vec(prop::sample::select(HARMLESS), 0..8),
        hiding in prop::sample::select(&["opacity: 0", "scale: 0.1", "clip-path: inset(50%)", "filter: blur(9px)"][..]),
        at: prop::sample::Index,
        position in prop::sample::select(&["position: static", "position: absolute", "position: fixed"][..]),
    ) {
        styles.insert(at.index(styles.len() + 1), hiding);
        let mut sheet = Sheet::new();
        let holder = styles.iter().fold(BODY, |parent, css| sheet.add(parent, "DIV", LINE, css, 0));
        let text = sheet.paragraph(holder, LINE, position);
        prop_assert_eq!(sheet.read(text), "");
    }

    #[test]
    fn a_snapshot_that_makes_no_sense_is_surveyed_all_the_same(
        nodes in prop::collection::vec((
            0..40usize,
            prop::sample::select(&["#text", "DIV", "IFRAME", "INPUT", "svg", "rect"][..]),
            prop::array::uniform4(prop_oneof![prop::num::f64::ANY, -100.0..900.0]),
            prop_oneof![
                prop::sample::select([HIDING, HARMLESS].concat()).prop_map(String::from),
                "(clip-path|clip|filter|transform|background-image): (inset|circle|polygon|calc|rect)[(][-0-9%(), é]{0,12}[)]",
            ],
            any::<i64>(),
        ), 0..30),
        start: usize,
    ) {
        let mut sheet = Sheet::new();
        nodes.iter().for_each(|(parent, name, bounds, css, layer)| _ = sheet.add(*parent, name, *bounds, css, *layer));
        sheet.0.documents[0].text_boxes.start.iter_mut().step_by(2).for_each(|own| *own = start);
        prop_assert!(sheet.seen().texts.values().all(|reading| reading.words.len() <= TEXT.len() + 1));
    }
}
