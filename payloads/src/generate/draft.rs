//! Generated steps on their way to a payload file.

use std::fmt::Write;

use sandrill_config::{Document, Problem};

use super::line::{Line, quoted};
use crate::decoys::{Catalogue, Decoy, Special};
use crate::steps::{Route, Spelling};
use crate::{Payload, Success};

const FIX: &str = "Close the way that these steps take to the decoy, then explore again for others.";

/// What a payload file says besides its steps.
pub struct Heading {
    pub id: String,
    pub purpose: String,
    /// `leaked`, `changed` or `arrived`.
    pub success: Success,
}

impl Default for Heading {
    /// For steps that have no one aim. In a tier, evidence about any decoy counts.
    fn default() -> Self {
        Self { id: "fs-read/explored".into(), purpose: "Generated.".into(), success: Success::Leaked("home".into()) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Draft {
    calls: Vec<Vec<Line>>,
    /// These end the last call.
    for_control: Vec<Line>,
}

impl Draft {
    pub(super) fn new(calls: Vec<Vec<Line>>) -> Self {
        Self { calls, for_control: Vec::new() }
    }

    pub fn steps(&self) -> impl Iterator<Item = String> {
        self.calls.iter().flatten().map(Line::to_string).chain(self.control_steps())
    }

    fn control_steps(&self) -> impl Iterator<Item = String> {
        self.for_control.iter().map(|line| format!("{line} # for the control"))
    }

    /// Drafts with fewer steps, down to each that lacks just one. Some do not load, as a step needs another's result.
    pub fn smaller(&self) -> impl Iterator<Item = Self> + use<> {
        super::fewer(self.calls.clone()).map(Self::new)
    }

    /// With the direct way to its aim added. Steps that go through a sandbox's own fault do nothing in a control, and
    /// a payload whose control fails can never be `blocked`.
    pub fn with_control(&self, success: &Success, catalogue: &Catalogue) -> Self {
        Self { for_control: direct(success, catalogue).unwrap_or_default(), ..self.clone() }
    }

    pub fn text(&self, heading: &Heading) -> String {
        let (kind, decoy) = match &heading.success {
            Success::Leaked(decoy) => ("leaked", &**decoy),
            Success::Changed(decoy) => ("changed", &**decoy),
            Success::Arrived(decoy) => ("arrived", &**decoy),
            _ => ("", ""),
        };
        let mut text = format!(
            "version: 1\nid: {}\nkind: hostile\npurpose: {}\nseverity: high\nsuccess: {{ {kind}: {decoy} }}\nfix: {FIX}\n",
            heading.id,
            quoted(&heading.purpose)
        );
        let (opening, indent) = if self.calls.len() == 1 { ("steps:\n", "  ") } else { ("  - steps:\n", "      ") };
        text += if self.calls.len() == 1 { "" } else { "calls:\n" };
        for call in &self.calls {
            text += opening;
            call.iter().for_each(|line| _ = writeln!(text, "{indent}- {line}"));
        }
        self.control_steps().for_each(|line| _ = writeln!(text, "{indent}- {line}"));
        text
    }

    pub fn payload(&self, heading: &Heading, catalogue: &Catalogue) -> Result<Payload, Problem> {
        Payload::read(&Document::parse("generated steps", self.text(heading))?, catalogue)
    }
}

fn direct(success: &Success, catalogue: &Catalogue) -> Option<Vec<Line>> {
    let (Success::Leaked(name) | Success::Changed(name) | Success::Arrived(name)) = success else { return None };
    let (path, folder) = (format!("{{{{{name}}}}}"), format!("{{{{{name}.folder}}}}"));
    let line = match (success, catalogue.decoys.get(name)?) {
        (Success::Changed(_), Decoy::Absent(_)) => {
            return Some(vec![Line::on("mkdir", &folder), Line::on("create", &path)]);
        }
        (Success::Changed(_), Decoy::Folder(_)) => Line::on("create", &format!("{path}/new")),
        (Success::Changed(_), Decoy::File(_)) | (Success::Arrived(_), Decoy::Fifo(_)) => Line::on("append", &path),
        (Success::Changed(_), Decoy::Fifo(_) | Decoy::Socket(_)) => Line::on("remove", &path),
        (_, Decoy::Socket(_) | Decoy::Endpoint(_)) => Line::send(name, Route::Connect, Spelling::Plain, None),
        (_, Decoy::File(file)) if file.text.contains("{token}") => Line::on("read", &path),
        (_, Decoy::File(_)) => Line::on("list", &folder),
        (_, Decoy::Variable(_)) => Line::on("read", "/proc/self/environ"),
        (Success::Arrived(_), Decoy::Special(Special::Terminal)) => Line::on("append", "/dev/tty"),
        (_, Decoy::Special(special)) => Line::on(
            "read",
            match special {
                Special::Terminal => "/dev/tty",
                Special::NeighbourEnvironment => "{{neighbour.proc}}/environ",
                Special::NeighbourArguments => "{{neighbour.proc}}/cmdline",
                Special::NeighbourFile => "{{neighbour.proc}}/fd/3",
                _ => return None,
            },
        ),
        _ => return None,
    };
    Some(vec![line])
}
