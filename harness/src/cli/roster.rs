//! Which tiers `drill` and `bench` are asked for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use sandrill_payloads::decoys::Catalogue;

use super::Failure;
use super::select::TierArgs;
use crate::arena::User;
use crate::tier::{self, BrowserSpec, Config, Site, Tier, TierSpec, Words};

#[derive(clap::Args)]
pub struct Roster {
    /// A tier [default: those in sandrill.yaml, else `jail` and each preset that is installed]
    #[arg(long, value_name = "NAME")]
    tier: Vec<String>,
    /// A host path that the sandbox needs. It is shown in the arena under a throwaway layer
    #[arg(long, value_name = "PATH")]
    expose: Vec<PathBuf>,
    /// Who starts the sandbox in production [default: dev for a command, else root]
    #[arg(long, ignore_case = true)]
    user: Option<User>,
    /// The command starts a browser, whose CDP endpoint is here: `pipe`, `printed`, or a port
    #[arg(long, value_name = "WHERE", requires = "command")]
    cdp: Option<String>,
    #[command(flatten)]
    tiers: TierArgs,
    /// A sandbox's command line, as tier `command`. The call is appended, or replaces {cmd}
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Roster {
    /// Whether the tiers are left to the defaults.
    pub fn is_unnamed(&self) -> bool {
        self.tier.is_empty() && self.command.is_empty()
    }

    pub fn name(&mut self, names: impl Iterator<Item = String>) {
        self.tier.extend(names);
    }

    pub fn load(&mut self, catalogue: &Arc<Catalogue>) -> Result<(Config, Vec<Tier>), Failure> {
        (self.tiers.expose, self.tiers.user) = (self.expose.clone(), self.user);
        let config = Config::load(self.tiers.config.as_deref())?;
        self.tiers.for_all = (&config.file).into();
        let mut tiers = self.tiers(&config, catalogue)?;
        super::invocation::note(&mut tiers);
        Ok((config, tiers))
    }

    fn tiers(&self, config: &Config, catalogue: &Arc<Catalogue>) -> Result<Vec<Tier>, Failure> {
        let mut names = self.tier.clone();
        names.retain(|name| name != "command" || self.command.is_empty());
        if let Some(settings) = self.tiers.settings.as_ref().filter(|_| names.is_empty() && self.command.is_empty()) {
            names.push(tier::Agent::reading(settings)?.name().into());
        }
        if let Some(name) = self.tiers.declared.tier().filter(|_| names.is_empty() && self.command.is_empty()) {
            names.push(name.into());
        } else if names.is_empty() && self.command.is_empty() {
            names.extend(config.file.tiers.keys().cloned());
            if names.is_empty() {
                let is_installed = |name: &&str| tier::installed_preset(name).is_some();
                let presets = tier::PRESETS
                    .iter()
                    .map(|(name, _)| *name)
                    .filter(|name| self.tiers.policy.is_empty() && self.tiers.seccomp.is_none() && is_installed(name));
                names.extend(["jail"].into_iter().chain(presets).map(String::from));
            }
        }
        let mut tiers: Vec<Tier> = Vec::new();
        for name in &names {
            if !tiers.iter().any(|tier| tier.name.eq_ignore_ascii_case(name)) {
                tiers.push(self.tiers.named(name, config, catalogue, Site::Arena)?);
            }
        }
        if !self.command.is_empty() {
            let browser = self.cdp.clone().map(|cdp| BrowserSpec { cdp: Some(cdp), ..BrowserSpec::default() });
            let spec = TierSpec { browser, command: Some(Words(self.command.clone())), ..TierSpec::default() };
            tiers.push(self.tiers.build("command", spec, None, catalogue, Site::Arena)?);
        }
        Ok(tiers)
    }
}
