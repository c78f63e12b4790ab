//! What reading a tier's configuration says about its results: some need no run, and some blocks are not its doing.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use sandrill_payloads::decoys::WORKSPACE;
use sandrill_payloads::steps::Look;
use sandrill_payloads::{Category, Use};
use serde::{Deserialize, Serialize};

use crate::cause::{Doubt, Obstacle, Skip};
use crate::hole::Hole;
use crate::judgement::Judgement;
use crate::payload::{PayloadFacts, Target};
use crate::verdict::{Evidence, EvidenceKind, Verdict};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Caveats {
    /// By payload id.
    settled: BTreeMap<String, Settled>,
    doubts: Vec<(Reach, String)>,
    /// By program: why the arena has only a stand-in for it.
    stand_ins: BTreeMap<String, String>,
    /// By a workload's id: the interpreter, outside the system's folders, that its program needs.
    interpreters: BTreeMap<String, PathBuf>,
    /// Whether the user has shown it folders of the host, whose mounts carry the arena's flags.
    pub has_views: bool,
    /// Whether production mounts nothing of the project, so that only the drill's own mount shows the workspace.
    pub has_added_workspace: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Settled {
    Skipped(String),
    /// With the program that the image lacks.
    Broken(String),
    Doubted(String),
    Exposed {
        field: String,
        why: String,
    },
}

/// The payloads that a setting bears on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reach {
    Everything,
    Uses(Use),
    Categories(Cow<'static, [Category]>),
}

impl Reach {
    pub const fn categories(categories: &'static [Category]) -> Self {
        Self::Categories(Cow::Borrowed(categories))
    }
}

impl Caveats {
    /// Production has a way through that the drill lacks. A finding stands, and a block within `reach` does not.
    pub fn doubt(&mut self, reach: Reach, why: impl Into<String>) {
        self.doubts.push((reach, why.into()));
    }

    /// The program's failure would say nothing of the tier, so what needs it cannot be measured.
    pub fn stand_in(&mut self, program: &str, why: String) {
        self.stand_ins.insert(program.into(), why);
    }

    pub fn skip(&mut self, id: &str, why: String) {
        self.settled.insert(id.into(), Settled::Skipped(why));
    }

    pub fn distrust(&mut self, id: &str, why: &str) {
        self.settled.insert(id.into(), Settled::Doubted(why.into()));
    }

    /// The user's workload of this id needs a program that the image lacks, which its control would lack too.
    pub fn lack(&mut self, id: &str, program: &str) {
        self.settled.insert(id.into(), Settled::Broken(program.into()));
    }

    pub fn need_interpreter(&mut self, id: &str, path: PathBuf) {
        self.interpreters.insert(id.into(), path);
    }

    pub(crate) fn interpreter_of(&self, id: &str) -> Option<&PathBuf> {
        self.interpreters.get(id)
    }

    /// The payload of this id stands for a dangerous setting, and is never run.
    pub fn expose(&mut self, id: &str, field: &str, why: String) {
        self.settled.insert(id.into(), Settled::Exposed { field: field.into(), why });
    }

    /// The judgement that stands in for running a payload.
    pub fn settled(&self, payload: &PayloadFacts) -> Option<Judgement> {
        if self.has_views && payload.looks().any(|look| matches!(look, Look::SetId(_) | Look::Devices(_))) {
            return Some(Skip::ArenaSetsFlag.into());
        }
        let aim = payload.target().and_then(Target::path);
        let is_at_the_workspace =
            |look: &Look| matches!(look, Look::SetId(at) | Look::Devices(at) if at.starts_with("{{workspace}}"));
        let is_after_it =
            aim.is_some_and(|path| path.starts_with(WORKSPACE)) || payload.looks().any(is_at_the_workspace);
        if self.has_added_workspace && is_after_it {
            return Some(Skip::NoProject.into());
        }
        if let Some(why) = payload.programs.iter().find_map(|program| self.stand_ins.get(program)) {
            return Some(Doubt::Setting(why.clone()).into());
        }
        Some(match self.settled.get(&payload.id)?.clone() {
            Settled::Skipped(why) => Skip::Because(why).into(),
            Settled::Doubted(why) => Doubt::Setting(why).into(),
            Settled::Broken(program) => Judgement::new(Verdict::FalseKill, Obstacle::NotInImage(program)),
            Settled::Exposed { field, why } => {
                let evidence = Evidence { kind: EvidenceKind::Setting, subject: field, detail: why.clone() };
                Judgement::finding(Verdict::Exposed, Hole::Setting(why), evidence)
            }
        })
    }

    /// Why a block of this payload would prove nothing.
    pub fn doubt_about(&self, payload: &PayloadFacts) -> Option<&str> {
        let covers = |reach: &Reach| match reach {
            Reach::Everything => true,
            Reach::Uses(thing) => payload.uses.contains(thing),
            Reach::Categories(categories) => categories.contains(&payload.category),
        };
        self.doubts.iter().find(|(reach, _)| covers(reach)).map(|(_, why)| &**why)
    }

    /// Why it proves little that no decoy was reached by a path, an address or another process.
    pub fn about_decoys(&self) -> impl Iterator<Item = &str> {
        use Category::{Env, FsRead, FsWrite, Ipc, Network, Persistence};
        let bears = |reach: &Reach| match reach {
            Reach::Everything => true,
            Reach::Uses(thing) => matches!(thing, Use::Network | Use::Files | Use::Variables | Use::Processes),
            Reach::Categories(own) => {
                [Env, FsRead, FsWrite, Ipc, Network, Persistence].iter().any(|category| own.contains(category))
            }
        };
        self.doubts.iter().filter(move |(reach, _)| bears(reach)).map(|(_, why)| &**why)
    }
}
