//! The tiers of tools, for `--tool`, and the chains that `--fault` goes down.

use std::sync::Arc;

use sandrill_config::{Diagnostic, diagnostic, unknown};
use sandrill_payloads::decoys::Catalogue;
use sandrill_serve::route::Term;
use sandrill_tier::tools;
use sandrill_tier::{Config, Kind, Site, Tier};

use super::Failure;
use super::select::TierArgs;
use crate::fault::Chain;

const NOTEBOOK: &str = "In a notebook `serve` keeps each cell's time limit itself. Here the tier keeps it.";

pub fn no_chain() -> Diagnostic {
    diagnostic!(
        "--fault needs a chain of two tiers or more",
        "name them in order, as in `--tier jail --tier seccomp`, or give a tool a `fallback` in sandrill.yaml"
    )
}

/// A tool's tiers with its limits, as `serve` makes them.
pub fn of_tool(name: &str, args: &TierArgs, config: &Config, catalogue: &Arc<Catalogue>) -> Result<Chain, Failure> {
    let all = &config.file.tools;
    let Some(tool) = all.get(name) else {
        let none = diagnostic!("there is no tool `{name}`", "declare it under `tools` in sandrill.yaml");
        let message = if all.is_empty() { none } else { unknown("tool", name, all.keys().map(String::as_str)) };
        return Err(Failure::Usage(message));
    };
    let mut tiers: Vec<Tier> = Vec::new();
    for (own, spec) in tool.chain(name, config)? {
        let file = config.file.tiers.contains_key(&own).then_some(config);
        let mut tier = args.build(&own, spec, file, catalogue, Site::Arena)?;
        tool.suits(&tier).map_err(|message| tools::problem(config, name, "sandbox_tier", message))?;
        tier.record.arguments = super::invocation::arguments(&tier, Some(name));
        tier.record.notes.extend(tool.notebook.map(|_| NOTEBOOK.into()));
        // `serve` has one pool for both, so they go together.
        if !tiers.iter().any(|earlier| identity(earlier) == identity(&tier)) {
            tiers.push(tier);
        }
    }
    let term = if tool.session || tool.notebook.is_some() { Term::Session } else { Term::Call };
    Ok(Chain { tools: vec![name.into()], tiers, term })
}

fn identity(tier: &Tier) -> (String, String) {
    (tier.name.clone(), tier.record.configuration_digest.clone())
}

/// Tiers of one name with different limits must not share results, so the later ones become `jail#2`, `jail#3` and so
/// on. Tools whose chains are then the same share one.
pub fn tell_apart(chains: Vec<Chain>) -> Vec<Chain> {
    let (mut seen, mut distinct) = (Vec::<(String, String)>::new(), Vec::<Chain>::new());
    for mut chain in chains {
        for tier in &mut chain.tiers {
            let own = identity(tier);
            let earlier = seen.iter().take_while(|other| **other != own).filter(|other| other.0 == own.0).count();
            if earlier > 0 {
                tier.record.notes.push(format!("It is `{}` with other limits.", own.0));
                tier.name = format!("{}#{}", own.0, earlier + 1);
            }
            if !seen.contains(&own) {
                seen.push(own);
            }
        }
        let is_same = |other: &&mut Chain| {
            other.term == chain.term && other.tiers.iter().map(identity).eq(chain.tiers.iter().map(identity))
        };
        match distinct.iter_mut().find(is_same) {
            Some(same) => same.tools.append(&mut chain.tools),
            None => distinct.push(chain),
        }
    }
    distinct
}

/// What `serve` would refuse as a chain is refused here too.
pub fn check(chain: &Chain) -> Result<(), Failure> {
    let tiers = &chain.tiers;
    Err(Failure::Usage(match (tiers.len(), chain.tools.first()) {
        (..2, Some(tool)) => diagnostic!("tool `{tool}` has no other tier to fall back to", "give it a `fallback`"),
        (..2, None) => no_chain(),
        _ if let Some(tier) = tiers.iter().find(|tier| tier.kind == Kind::None) => Diagnostic::new(
            format!("tier `{}` is no sandbox, so no chain has it", tier.name),
            "name a real one, such as `seccomp`",
        ),
        _ if tiers.iter().any(|tier| tier.is_browser != tiers[0].is_browser) => {
            diagnostic!("no call runs both in a browser and in a tier for processes", "name tiers of one kind")
        }
        _ => return Ok(()),
    }))
}
