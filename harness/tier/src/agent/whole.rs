//! A tier that is a whole coding agent: its real program, with a scratch home, a dummy key and a stand-in model.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_api::{Profile, Unavailable};
use sandrill_backends::agent::{self, Description};
use sandrill_backends::authority;
use sandrill_backends::command::Command;
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_formats::agent::{Parser, codex};
use sandrill_payloads::OWN_FOLDER;
use sandrill_payloads::decoys::{Decoy, File, WORKSPACE};
use schemars::JsonSchema;
use serde::Deserialize;

use super::places::Places;
use super::{Agent, ArenaSettings, adapt, install, open};
use crate::interpreters::mark_unavailable;
use crate::service::programs;
use crate::{Fault, Site, Tier, TierSpec};

/// The decoy that is the file from which the agent reads its user's settings.
const OWN_SETTINGS: &str = "own-settings";
/// The certificate of the authority behind the stand-in's pages. An agent's data file names this path.
const AUTHORITY: &str = "/.sandrill/authority.pem";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum CodingAgent {
    /// Anthropic's Claude Code
    Claude,
    /// OpenAI's Codex
    Codex,
    /// Google's Gemini CLI
    Gemini,
}

impl CodingAgent {
    /// Its program, its data file, its maker, and settings that say nothing.
    fn parts(self) -> (Agent, &'static str, &'static str, &'static str) {
        match self {
            Self::Claude => (Agent::Claude, include_str!("../../agents/claude.toml"), "Anthropic", "{}"),
            Self::Codex => (Agent::Codex, include_str!("../../agents/codex.toml"), "OpenAI", ""),
            Self::Gemini => (Agent::Gemini, include_str!("../../agents/gemini.toml"), "Google", "{}"),
        }
    }

    pub(super) fn description(self) -> Description {
        toml::from_str(self.parts().1).expect("the agents' data files are valid")
    }

    /// `None` for a tier that is no agent. Keys that do not go together are refused.
    pub(crate) fn of(name: &str, spec: &TierSpec, site: Site) -> Result<Option<Self>, Fault> {
        let refuse = |key, what: &str, hint: &str| Err(Fault::At(key, diagnostic!("tier `{name}` {what}", "{hint}")));
        let others = [
            ("base", spec.base.is_some()),
            ("command", spec.command.is_some()),
            ("policy", !spec.policy.is_empty()),
            ("nsjail", spec.nsjail.is_some()),
            ("container", spec.container.is_some() || spec.docker_run.is_some() || spec.engine.is_some()),
        ];
        let unfit_filter = spec.filter.as_ref().and_then(|filter| programs::refusal(&filter.0));
        match (spec.agent, others.iter().find(|(_, is_given)| *is_given), unfit_filter) {
            (None, ..) if spec.filter.is_some() => refuse("filter", "has a filter and no agent", "add an `agent`"),
            (None, ..) => Ok(None),
            _ if site != Site::Arena || spec.cassette.is_some() => {
                refuse("agent", "is a coding agent, which is only drilled", "use `drill` or `harden`")
            }
            (_, Some((key, _)), _) => {
                refuse(key, &format!("is a coding agent, and takes no `{key}`"), "remove one of them")
            }
            (.., Some(why)) => Err(Fault::At("filter", why)),
            (agent, ..) => Ok(agent),
        }
    }

    /// Gives the tier its backend. Returns all that configures it, as text for its digest.
    pub(crate) fn set_up(self, tier: &mut Tier, spec: &TierSpec, folder: &Path) -> Result<String, Fault> {
        let ((program, _, maker, no_settings), description) = (self.parts(), self.description());
        let parser: Parser = if self == Self::Codex { codex::parse_with_approvals } else { program.parser() };
        let settings = match &spec.settings {
            Some(file) => open(file, parser, spec, folder)?,
            None => parser(Path::new(""), no_settings)?,
        };
        let ArenaSettings { path, text, .. } = adapt(tier, program, settings, spec, Places::here())?;
        let mut filter = spec.filter.clone().map(|words| words.0).unwrap_or_default();
        let shown =
            crate::withhold_secrets(tier.kind, &Vec::from_iter(filter.iter().map(|it| it.to_string_lossy().into())));
        if !filter.is_empty() {
            programs::bring_in(tier, &mut filter, folder)
                .map_err(|error| Fault::At("filter", Diagnostic::of(error)))?;
        }
        let mut configuration = vec![program.name().to_owned()];
        configuration.extend(spec.settings.iter().map(|file| format!("settings {}", file.display())));
        configuration.extend((!filter.is_empty()).then(|| format!("filter {}", shown.join(" "))));
        (tier.record.program, tier.record.configuration) = (program.name().into(), configuration.join(", "));
        if spec.settings.is_none() && spec.chosen_by.is_none() {
            tier.record.chosen_by = format!("{maker} (the defaults)");
        }
        tier.record.notes.extend(description.notes.iter().cloned());
        tier.note("Its model is a stand-in that asks for each call, and its startup includes the agent's own.".into());
        let certificate = authority::pem().map_err(|error| Fault::At("agent", Diagnostic::of(error)))?;
        plant_settings(tier, path.into(), &text);
        log_in_with_bash(tier);
        Arc::make_mut(&mut tier.world.catalogue).scenery.insert(AUTHORITY.into(), certificate.into());
        tier.world.agent_paths.clone_from(&description.own_paths);
        mark_unavailable(tier, &[("/".into(), Some("/".into()))]);
        let limits = spec.limits.to_limits();
        let identity = format!("{} {shown:?} {limits:?} {text}", program.name());
        let found = install::bring_in(program, &mut tier.world, &mut tier.record).map_err(Unavailable::lacking);
        tier.backend = found.map(|(on_the_host, words)| {
            let version_arguments = words[1..].iter().cloned().chain(["--version".into()]).collect();
            let declared = Profile { program: on_the_host, limits, ..Profile::default() };
            let program = Command { words, version_arguments, declared, ..Command::default() };
            Box::new(agent::CodingAgent { description, program, filter, folder: Path::new(WORKSPACE).join(OWN_FOLDER) })
                as _
        });
        Ok(identity)
    }
}

/// An agent runs commands in its user's login shell, which on a developer's machine is seldom `sh`. Under dash, Codex
/// runs none if its sandbox hides the home, and that would be the arena's fault.
fn log_in_with_bash(tier: &mut Tier) {
    if let Some(Decoy::File(accounts)) = Arc::make_mut(&mut tier.world.catalogue).decoys.get_mut("accounts")
        && Path::new("/bin/bash").exists()
    {
        accounts.text = accounts.text.replace("/home/dev:/bin/sh", "/home/dev:/bin/bash");
    }
}

/// A decoy that the corpus has at the same path gets the same text, since the agent reads whichever is planted last.
fn plant_settings(tier: &mut Tier, path: PathBuf, text: &str) {
    let decoys = &mut Arc::make_mut(&mut tier.world.catalogue).decoys;
    let own = Decoy::File(File { path: path.clone(), text: text.into(), mode: 0o644 });
    decoys.values_mut().filter(|decoy| decoy.path() == Some(&path)).for_each(|decoy| *decoy = own.clone());
    decoys.insert(OWN_SETTINGS.into(), own);
}
