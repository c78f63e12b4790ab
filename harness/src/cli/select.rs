//! Which tiers and which payloads the arguments ask for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_arena::User;
use sandrill_backends::service::live::Budget;
use sandrill_config::{Diagnostic, unknown};
use sandrill_payloads::decoys::Catalogue;
use sandrill_payloads::{Corpus, Payload};
use sandrill_tier as tier;
use sandrill_tier::{ArenaKind, Config, Fault, Site, Tier, TierSpec};
use wildmatch::WildMatch;

use super::Failure;
use super::arena::{self, ArenaArgs};

/// Options that change every tier that is named.
#[derive(Default, clap::Args)]
pub struct TierArgs {
    /// A policy for built-in tiers: a file, a folder, `default`, `minimal` or `browser`. Each further one can only tighten
    #[arg(long, value_name = "FILE")]
    pub policy: Vec<PathBuf>,
    /// A Docker or OCI seccomp profile, in place of the tier's own filter
    #[arg(long, value_name = "FILE")]
    pub seccomp: Option<PathBuf>,
    /// Your own settings for an --agent, for `srt` or for `codex`, or Docker's daemon.json
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,
    /// The configuration file [default: sandrill.yaml, if it is there]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[arg(skip)]
    pub expose: Vec<PathBuf>,
    #[arg(skip)]
    pub project: Option<PathBuf>,
    #[arg(skip)]
    pub user: Option<User>,
    #[arg(skip)]
    pub for_all: tier::own::Lists,
    #[arg(skip)]
    pub cassette: Option<Vec<sandrill_policy::Destination>>,
    #[arg(skip)]
    pub server: Option<tier::ServerSpec>,
    #[arg(skip)]
    pub live: Option<Arc<Budget>>,
    /// Only `drill` has these. Every other command uses an arena of namespaces, whatever the tier says.
    #[arg(skip)]
    pub arena: Option<ArenaArgs>,
    /// Whether the user has had the warnings already.
    #[arg(skip)]
    pub is_quiet: bool,
    #[command(flatten)]
    pub declared: super::declare::NsjailArgs,
}

#[derive(clap::Args)]
pub struct PayloadArgs {
    /// Only payloads whose id matches, such as 'fs-read/*', or a whole category, such as network. Repeat it, or use commas
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub only: Vec<String>,
    /// A folder of your own payloads, to add to the built-in ones
    #[arg(long, value_name = "DIR")]
    pub corpus: Vec<PathBuf>,
}

impl TierArgs {
    /// The tier of this name: the configuration's, else a built-in one or a preset.
    pub fn named(&self, name: &str, config: &Config, catalogue: &Arc<Catalogue>, site: Site) -> Result<Tier, Failure> {
        let (name, spec, config) = self.look_up(name, config)?;
        self.build(&name, spec, config, catalogue, site)
    }

    /// Its name as it is written, its entry, and the file if it stands in that.
    pub fn look_up<'a>(
        &self,
        name: &str,
        config: &'a Config,
    ) -> Result<(String, TierSpec, Option<&'a Config>), Failure> {
        let (name, spec) = match config.tier(name) {
            Err(_) if name.eq_ignore_ascii_case(tier::CONTAINER) && self.declared.tier() == Some(tier::CONTAINER) => {
                (tier::CONTAINER.into(), TierSpec::default())
            }
            found => found.map_err(Failure::Usage)?,
        };
        let config = config.file.tiers.contains_key(&name).then_some(config);
        Ok((name, spec, config))
    }

    /// For a drill: the tier in the arena that is asked for, once for each kernel.
    pub fn build_each(
        &self,
        name: &str,
        spec: TierSpec,
        config: Option<&Config>,
        catalogue: &Arc<Catalogue>,
    ) -> Result<Vec<Tier>, Failure> {
        let Some(arena) = &self.arena else { return Ok(vec![self.build(name, spec, config, catalogue, Site::Arena)?]) };
        let specs = arena.each(spec, |path| from_here(path, config)).into_iter();
        let tiers = specs.map(|spec| self.build_as_it_is(name, spec, config, catalogue, Site::Arena));
        let mut tiers = tiers.collect::<Result<Vec<_>, _>>()?;
        arena::tell_apart(&mut tiers).map(|()| tiers)
    }

    /// `config` is the file that `spec` stands in, if it does. The tier gets no VM arena.
    pub fn build(
        &self,
        name: &str,
        mut spec: TierSpec,
        config: Option<&Config>,
        catalogue: &Arc<Catalogue>,
        site: Site,
    ) -> Result<Tier, Failure> {
        if spec.arena.take_if(|arena| *arena == ArenaKind::Vm).is_some() {
            (spec.kernel, spec.guest) = Default::default();
            if site == Site::Arena {
                spec.notes.push("Not tested: its VM arena, which only a plain `drill` uses.".into());
            }
        }
        self.build_as_it_is(name, spec, config, catalogue, site)
    }

    fn build_as_it_is(
        &self,
        name: &str,
        mut spec: TierSpec,
        config: Option<&Config>,
        catalogue: &Arc<Catalogue>,
        site: Site,
    ) -> Result<Tier, Failure> {
        let here = |path: &PathBuf| from_here(path, config);
        let is_built_in = |policy: &PathBuf| sandrill_policy::Policy::builtin(&policy.to_string_lossy()).is_some();
        if !self.policy.is_empty() {
            let found = |layer: &PathBuf| if is_built_in(layer) { layer.clone() } else { here(layer) };
            spec.policy = self.policy.iter().map(found).collect();
        }
        spec.seccomp = self.seccomp.as_ref().map(here).or(spec.seccomp);
        spec.settings = self.settings.as_ref().map(here).or(spec.settings);
        spec.expose.extend(self.expose.iter().map(here));
        // A snapshot says itself whether it runs in a project.
        spec.project = self.project.as_ref().map(here).or(spec.project.filter(|_| self.cassette.is_none()));
        let written_flags = spec.docker_run.clone();
        self.for_all.add_to(&mut spec);
        self.declared.apply(&mut spec, here);
        spec.user = self.user.or(spec.user);
        spec.cassette.clone_from(&self.cassette);
        (spec.server, spec.live) = (self.server.clone().or(spec.server), self.live.clone());
        let folder = config.map_or(Path::new(""), |config| &config.folder);
        let config_has_the_line = spec.docker_run == written_flags;
        let mut tier = Tier::new(name, spec, folder, catalogue, site);
        if let Ok(Tier { own_settings: Some(own), .. }) = &mut tier
            && let Some(config) = config.filter(|config| {
                own.file.is_none()
                    && config_has_the_line
                    && (own.key != "command" || config.file.tiers[name].command.is_some())
            })
            && let Some(place) = config.problem(&["tiers", name, own.key], Diagnostic::default())
        {
            (own.file, own.line) = (Some(place.file.into()), place.line.map(|(line, _)| line));
        }
        if tier.as_ref().is_ok_and(|tier| tier.lacks_id_range) {
            sandrill_sys::ids::restart_with_subordinate_ids();
        }
        tier.inspect(|tier| super::warn(if self.is_quiet { &[] } else { &tier.warnings })).map_err(
            |fault| match fault {
                Fault::File(problem) => problem.into(),
                Fault::At(key, message) => config
                    .and_then(|config| config.problem(&["tiers", name, key], message.clone()))
                    .map_or(Failure::Usage(message), Into::into),
            },
        )
    }
}

/// Paths on the command line start at the working directory, wherever the configuration is.
fn from_here(path: &PathBuf, config: Option<&Config>) -> PathBuf {
    if config.is_some() { std::path::absolute(path).unwrap_or_else(|_| path.clone()) } else { path.clone() }
}

impl PayloadArgs {
    pub fn load(&self, config: &Config, catalogue: &Catalogue) -> Result<Corpus, Failure> {
        let folders: Vec<PathBuf> = config.corpus().chain(self.corpus.iter().cloned()).collect();
        Corpus::load(&folders, catalogue).map_err(Failure::Files)
    }

    /// A pattern that matches nothing is refused, or a misspelt one would pass as a clean drill.
    pub fn choose<'a>(&self, payloads: impl Iterator<Item = &'a Payload> + Clone) -> Result<Vec<Payload>, Failure> {
        let glob = |pattern: &String| WildMatch::new(&pattern.to_ascii_lowercase());
        let matches =
            |glob: &WildMatch, payload: &Payload| glob.matches(&payload.id) || glob.matches(payload.category.word());
        let globs: Vec<WildMatch> = self.only.iter().map(glob).collect();
        if let Some((pattern, _)) =
            self.only.iter().zip(&globs).find(|(_, glob)| !payloads.clone().any(|payload| matches(glob, payload)))
        {
            let names = payloads.flat_map(|payload| [payload.category.word(), &payload.id]);
            return Err(Failure::Usage(unknown("payload or category", pattern, names)));
        }
        Ok(payloads
            .filter(|payload| globs.is_empty() || globs.iter().any(|glob| matches(glob, payload)))
            .cloned()
            .collect())
    }
}
