//! What an ablation found: for each protection of a tier, the payloads that notice when it is off.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::page::Page;
use crate::words::{self, counted};

/// Of the payloads or backings that one line names.
const MAX_NAMES: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ablation {
    pub tier: String,
    /// The `--protection` patterns.
    pub only: Vec<String>,
    /// How often a payload was tried with something off.
    pub trials: usize,
    pub protections: Vec<Protection>,
    /// Payloads with an inconclusive trial. They may notice more than is listed.
    pub unsettled: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Protection {
    pub id: String,
    /// What it does.
    pub about: String,
    pub class: Class,
    /// The payloads that are blocked, and get through with only this off.
    pub sole: Vec<String>,
    /// The fewest other protections first.
    pub backed: Vec<Backing>,
    /// Why it was not measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// These payloads are blocked with all of `by` off, and get through once the protection is off too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backing {
    pub by: Vec<String>,
    pub payloads: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "ProtectionClass")]
pub enum Class {
    Unnoticed,
    NotMeasured,
    Sole,
    Backed,
}

impl Class {
    pub(crate) fn meaning(self) -> &'static str {
        match self {
            Self::Unnoticed => "no payload gets through when it is off, so a drill would not miss it",
            Self::NotMeasured => "it could not be tried",
            Self::Sole => "it is the only thing in a payload's way",
            Self::Backed => "a payload gets through only when another layer is off too",
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unnoticed => "unnoticed",
            Self::NotMeasured => "not measured",
            Self::Sole => "sole",
            Self::Backed => "backed",
        })
    }
}

fn some(names: &[String]) -> String {
    let (shown, rest) = names.split_at(names.len().min(MAX_NAMES));
    shown.join(", ") + &if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) }
}

impl Protection {
    /// What shows its class, in one line.
    pub(crate) fn grounds(&self) -> String {
        match (self.class, self.backed.first()) {
            (Class::Sole, _) => some(&self.sole),
            (Class::Backed, Some(first)) => format!("by {}: {}", first.by.join(" + "), some(&first.payloads)),
            _ => self.reason.clone().unwrap_or_else(|| self.about.clone()),
        }
    }
}

impl Ablation {
    pub fn count(&self, class: Class) -> usize {
        self.protections.iter().filter(|one| one.class == class).count()
    }

    /// The classes that have a member, those that need attention first.
    pub(crate) fn by_class(&self) -> Vec<(Class, Vec<&Protection>)> {
        let members = |class| (class, self.protections.iter().filter(|one| one.class == class).collect::<Vec<_>>());
        let classes = [Class::Unnoticed, Class::NotMeasured, Class::Sole, Class::Backed];
        classes.map(members).into_iter().filter(|(_, members)| !members.is_empty()).collect()
    }

    pub(crate) fn headline(&self) -> String {
        let classes = [Class::Sole, Class::Backed, Class::Unnoticed, Class::NotMeasured];
        let counts = classes.map(|class| format!("{} {class}", self.count(class))).join(", ");
        let (protections, trials) = (counted(self.protections.len(), "protection"), counted(self.trials, "trial"));
        format!("{protections} of {}, in {trials}: {counts}.", self.tier)
    }

    /// What qualifies the headline.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let only = (!self.only.is_empty())
            .then(|| format!("Only protections that match {} are listed.", self.only.join(", ")));
        let unsettled = (!self.unsettled.is_empty()).then(|| {
            let count = words::counted(self.unsettled.len(), "payload");
            format!("{count} had an inconclusive trial, and may notice more: {}.", some(&self.unsettled))
        });
        only.into_iter().chain(unsettled).collect()
    }

    /// For a terminal.
    pub(crate) fn show(&self, page: &mut Page) {
        let width = self.protections.iter().map(|one| one.id.chars().count()).max().unwrap_or(0).min(44);
        for (class, members) in self.by_class() {
            page.line("");
            page.line(&format!("{class} ({}): {}", members.len(), class.meaning()));
            members.iter().for_each(|one| page.item(&format!("  {:width$}  ", one.id), &one.grounds()));
        }
        page.line("");
        [self.headline()].iter().chain(&self.caveats()).for_each(|line| page.item("", line));
    }
}
