//! One HTML file that needs nothing else. These modules work out what to show; `templates/` says how it looks.
//!
//! The page is whole without its script, which only filters.

mod lists;
mod plots;
mod tiers;

use std::path::Path;

use askama::Template;
use sandrill_payloads::Category;

use super::changes::{self, Changes, Direction, Flip};
use crate::ablation::Class;
use crate::detections::review::Review;
use crate::history::{Escape, Point, Trends};
use crate::index::Index;
use crate::mark::Mark;
use crate::overview::{self, NextAction, Risk};
use crate::words::{self, counted};
use crate::{FallbackStatus, Leak, Run, Standing, delivery, sets};

/// Of any one table of changes or leaks.
const MAX_ROWS: usize = 500;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    title: &'a str,
    nonce: &'a str,
    style: &'a str,
    script: &'a str,
    body: &'a str,
}

#[derive(Template)]
#[template(path = "body.html")]
struct Body<'a> {
    run: &'a Run,
    is_drill: bool,
    tone: Tone,
    answer: &'a str,
    qualifiers: Vec<String>,
    paragraph: Option<String>,
    actions: Vec<NextAction>,
    risks: Vec<Risk<'a>>,
    tiers: Vec<tiers::Row<'a>>,
    categories: Vec<Category>,
    sets: Option<sets::Table>,
    kernels: Vec<crate::kernels::Comparison>,
    calls_alone: Option<String>,
    detections: Option<Review<'a>>,
    lists: lists::Lists<'a>,
    startup: Option<plots::Startup<'a>>,
    changes: Option<Changes<'a>>,
    /// For each tier of any run, its figures in each run.
    side_by_side: Vec<(&'a str, Vec<Option<tiers::Figures>>)>,
    history: Option<Vec<plots::History<'a>>>,
}

/// How something stands. It is a class in the style sheet, and is never the only sign.
#[derive(Clone, Copy, PartialEq)]
enum Tone {
    Bad,
    Warn,
    Unknown,
    Good,
}

impl std::fmt::Display for Tone {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Bad => "bad",
            Self::Warn => "warn",
            Self::Unknown => "unknown",
            Self::Good => "good",
        })
    }
}

impl Mark {
    /// So that a verdict reads without colour.
    fn sign(self) -> char {
        match self {
            Self::Escaped | Self::Leak => '✕',
            Self::Exposed => '▲',
            Self::FalseKill => '⊘',
            Self::Differs => '≠',
            Self::Inconclusive => '?',
            Self::Skipped => '–',
            Self::Blocked | Self::Passed | Self::Same => '✓',
        }
    }
}

impl Direction {
    fn is_urgent(self) -> bool {
        self <= Self::NoLongerMeasured
    }

    fn tone(self) -> Tone {
        match self {
            Self::Worse => Tone::Bad,
            Self::NoLongerMeasured | Self::Accepted => Tone::Warn,
            Self::Better | Self::NewlyMeasured => Tone::Good,
            Self::StillNotMeasured => Tone::Unknown,
        }
    }
}

impl Class {
    fn tone(self) -> Tone {
        match self {
            Self::Unnoticed => Tone::Bad,
            Self::NotMeasured => Tone::Unknown,
            Self::Sole | Self::Backed => Tone::Good,
        }
    }
}

impl FallbackStatus {
    fn tone(self) -> Tone {
        match self {
            Self::Worked => Tone::Good,
            Self::Failed => Tone::Bad,
            Self::Inconclusive => Tone::Unknown,
        }
    }
}

impl Body<'_> {
    fn has_layers(&self) -> bool {
        self.tiers.iter().any(tiers::Row::has_layers)
    }

    fn leaks(&self) -> &[Leak] {
        self.run.leaks.as_deref().unwrap_or_default()
    }
}

impl Flip<'_> {
    /// Those of one direction for which there is room.
    fn listed(flips: &[Self]) -> &[Self] {
        let room = if flips.iter().any(|flip| flip.set.is_some()) { lists::MAX_TEXTS } else { MAX_ROWS };
        &flips[..flips.len().min(room)]
    }
}

pub(super) fn render<'a>(
    last: &'a Index<'a>,
    runs: &'a [Index<'a>],
    folder: Option<&Path>,
    history: Option<&'a Trends>,
) -> String {
    let (answer, qualifiers) = words::answer(last.run);
    let categories = tiers::categories(last);
    let in_each = |name| runs.iter().map(|index| index.tier(name).map(tiers::Figures::of)).collect();
    let body = super::markup(&Body {
        run: last.run,
        is_drill: last.is_drill(),
        tone: match last.run.standing() {
            Standing::Findings => Tone::Bad,
            Standing::Unmeasured => Tone::Unknown,
            Standing::Held => Tone::Good,
        },
        answer: &answer,
        qualifiers,
        paragraph: overview::paragraph(last),
        actions: overview::next_actions(last),
        risks: overview::risks(last.run),
        tiers: last.tiers.iter().map(|tier| tiers::Row::of(last, tier, &categories)).collect(),
        categories,
        sets: sets::Table::of(last),
        kernels: crate::kernels::Comparison::all(last),
        calls_alone: delivery::calls_alone(last),
        detections: Review::of(last.run),
        lists: lists::Lists::of(last, folder),
        startup: plots::Startup::of(last),
        changes: Changes::between(runs),
        side_by_side: changes::tier_names(runs).into_iter().map(|name| (name, in_each(name))).collect(),
        history: history.map(plots::History::all),
    });
    let style = [
        include_str!("../../../templates/base.css"),
        include_str!("../../../templates/parts.css"),
        include_str!("../../../templates/media.css"),
    ];
    let page = Page {
        title: &answer,
        // No text in the body can hold the body's own hash, so a slip in the escaping would still run no script.
        nonce: &format!("{:.32}", blake3::hash(body.as_bytes()).to_hex()),
        style: &style.concat(),
        script: include_str!("../../../templates/filter.js"),
        body: &body,
    };
    page.render().expect("a template fails only if its writer does") + "\n"
}
