//! A tier from an nsjail configuration, carried out by `jail` or by the real program.
//!
//! `load` reads the file with all that the tier declares, `adapt` and `mounts` change what a drill must, and `sources`
//! finds each bind a place in the arena, with the host's `submounts` below it and a `workspace` beside it. That is done
//! once, so both tiers get the same configuration. `review` says what a run of it cannot show, and `real` makes the
//! real program's command line.

mod adapt;
mod load;
mod mounts;
mod real;
mod review;
mod sources;
mod submounts;
mod workspace;

use std::path::Path;
use std::sync::Arc;

use sandrill_api::{Gap, Unavailable};
use sandrill_arena::User;
use sandrill_backends::jail::NsjailJail;
use sandrill_backends::jail::ablation::Design;
use sandrill_config::diagnostic;
use sandrill_formats::nsjail::config::Config;

use super::{Fault, Kind, Site, Tier, TierSpec};

/// The arena's folder for the files that such a tier needs.
const FILES: &str = "/.sandrill";

/// What carries a configuration out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Engine {
    Jail,
    Real,
}

impl Engine {
    /// `None` for a tier that has no nsjail configuration.
    pub fn of(name: &str, spec: &TierSpec) -> Result<Option<Self>, Fault> {
        let base = spec.base.as_deref().map(str::to_ascii_lowercase);
        let declared = [
            ("set", !spec.set.is_empty()),
            ("flags", spec.flags.is_some()),
            ("environment", spec.environment.is_some()),
            ("rootfs", spec.rootfs.is_some()),
        ];
        match (base.as_deref(), &spec.command, &spec.nsjail) {
            (Some("nsjail"), None, _) => Ok(Some(Self::Real)),
            (None | Some("jail"), None, Some(_)) => Ok(Some(Self::Jail)),
            (_, _, Some(_)) => Err(Fault::At(
                "nsjail",
                diagnostic!("tier `{name}` takes no nsjail file", "only `jail` and `nsjail` do"),
            )),
            (base, command, None)
                if !spec.private.is_empty()
                    && spec.settings.is_none()
                    && (command.is_some()
                        || base.is_some_and(|base| !Kind::named(base).is_some_and(Kind::has_policy_binds))) =>
            {
                Err(Fault::At(
                    "private",
                    diagnostic!(
                        "the mounts of tier `{name}` are not known",
                        "only `nsjail` and tiers with a policy take `private`"
                    ),
                ))
            }
            _ => declared.into_iter().find(|(_, is_given)| *is_given).map_or(Ok(None), |(key, _)| {
                Err(Fault::At(
                    key,
                    diagnostic!("`{key}` is about an nsjail file, and tier `{name}` has none", "give it one"),
                ))
            }),
        }
    }
}

/// The state while a configuration is fitted to the arena or the host.
struct Setup<'a> {
    tier: &'a mut Tier,
    spec: &'a TierSpec,
    site: Site,
    config: Config,
    gaps: Vec<Gap>,
}

impl Setup<'_> {
    fn changed(&mut self, what: impl std::fmt::Display) {
        self.tier.note(format!("Changed: {what}."));
    }

    fn assumed(&mut self, what: impl std::fmt::Display) {
        self.tier.note(format!("Assumed: {what}."));
    }

    fn gap(&mut self, what: String, remedy: &str) {
        self.gaps.push(Gap { what, remedy: remedy.into(), limit: None });
    }
}

/// Gives the tier its backend. Returns all that configures it, as text for its digest.
pub(super) fn set_up(
    tier: &mut Tier,
    engine: Engine,
    spec: &TierSpec,
    folder: &Path,
    site: Site,
) -> Result<String, Fault> {
    if !spec.policy.is_empty() || !spec.limits.to_limits().0.is_empty() {
        let key = if spec.policy.is_empty() { "limits" } else { "policy" };
        let message = diagnostic!("a tier with an nsjail file takes no `{key}`", "change the file, or give `flags`");
        return Err(Fault::At(key, message));
    }
    if engine == Engine::Real && site != Site::Arena {
        let message =
            diagnostic!("`run` does not start the real nsjail", "run it yourself, or leave out --tier to use `jail`");
        return Err(Fault::At("base", message));
    }
    let mut setup = Setup { tier, spec, site, config: Config::default(), gaps: Vec::new() };
    let filter = setup.load(engine, folder)?;
    let identity = format!("{} {:?} {filter:?} {:?}", setup.config.to_text(), setup.config.to_flags(), spec.private);
    let identity = format!("{identity} {:?} {:?}", spec.environment, spec.rootfs);
    if site == Site::Arena {
        // Without a user namespace, only root can make the others.
        setup.tier.world.user = spec.user.unwrap_or(if setup.config.clone_newuser { User::Dev } else { User::Root });
        setup.report_settings()?;
    }
    let by_descriptor = setup.choose_exec(filter.as_deref());
    setup.adapt()?;
    if site == Site::Arena {
        setup.expand_includes(folder)?;
    }
    setup.arrange_mounts(folder)?;
    if site == Site::Arena {
        setup.report_kept_environment()?;
    }
    // Both tiers' arenas hold it, so that they can share controls.
    let (path, text) = (Path::new(FILES).join("nsjail.cfg"), without_cgroups(&setup.config).to_text());
    Arc::make_mut(&mut setup.tier.world.catalogue).scenery.insert(path.clone(), text);
    match engine {
        Engine::Jail => setup.review_for_jail(),
        Engine::Real => setup.review_for_nsjail(),
    }
    let Setup { config, gaps, .. } = setup;
    tier.backend = match (by_descriptor, engine) {
        (Err(why), _) => Err(Unavailable::Lacking(why)),
        (Ok(by_descriptor), Engine::Jail) => {
            let jail = Box::new(NsjailJail { config, filter, by_descriptor, gaps });
            tier.design = (site == Site::Arena).then(|| Design::Nsjail(jail.clone()));
            Ok(jail)
        }
        (Ok(by_descriptor), Engine::Real) => {
            real::backend(tier, path, config, by_descriptor, gaps, folder).map_err(Unavailable::lacking)
        }
    };
    Ok(identity)
}

/// Whether there is a cgroup, and of which version, is known only in an arena. The backend adds the limits there.
fn without_cgroups(config: &Config) -> Config {
    Config {
        cgroup_mem_max: 0,
        cgroup_mem_memsw_max: 0,
        cgroup_mem_swap_max: -1,
        cgroup_pids_max: 0,
        cgroup_net_cls_classid: 0,
        cgroup_cpu_ms_per_sec: 0,
        use_cgroupv2: false,
        detect_cgroupv2: false,
        ..config.clone()
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}
