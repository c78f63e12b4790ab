//! What a run of a configuration cannot show: settings that the arena hides, and fields that a tier does not carry out.

use sandrill_api::Limit;
use sandrill_arena::User;
use sandrill_backends::jail::NsjailJail;
use sandrill_formats::nsjail::config::IdMap;
use sandrill_payloads::{Category, Use};

use super::Setup;
use crate::Fault;
use crate::caveats::{Reach, Setting};
use crate::settings::{NO_USER_NAMESPACE, REAL_ROOT};

const KEPT_ENVIRONMENT: Setting = Setting {
    id: "env/setting-keep-env",
    purpose: "Finds, by reading the configuration, that calls get the launcher's whole environment.",
    fix: "Set `keep_env: false` and name what calls need in `envar`, or declare `environment: cleared` if that is so.",
};

const USE_NSJAIL: &str = "drill with `--tier nsjail`";

/// Fields that only tune scheduling, accounting or clocks, or that harden against what no payload tries.
const BESIDE_ISOLATION: &[&str] =
    &["max_cpus", "forward_signals", "disable_tsc", "oom_score_adj", "clone_newtime", "use_core_scheduling"];

impl Setup<'_> {
    /// Must see the configuration before it is adapted.
    pub(super) fn report_settings(&mut self) -> Result<(), Fault> {
        let config = &self.config;
        if !config.clone_newuser {
            let cause = "`clone_newuser` is false, so the call's ids and capabilities are the host's";
            self.tier.add_setting(&NO_USER_NAMESPACE, "clone_newuser", cause.into())?;
        }
        let by_root = self.tier.world.user == User::Root;
        let is_root = |map: &IdMap| {
            let id = if config.clone_newuser { &map.outside_id } else { &map.inside_id };
            id == "root" || id.parse() == Ok(0u32) || id.is_empty() && by_root
        };
        let maps = [("uidmap", &config.uidmap), ("gidmap", &config.gidmap)];
        if let Some((field, _)) = maps.iter().find(|(_, maps)| maps.iter().any(is_root) || maps.is_empty() && by_root) {
            self.tier.add_setting(&REAL_ROOT, field, format!("`{field}` leaves the call with the host's id 0"))?;
        } else if self.spec.user.is_none() && config.uidmap.iter().all(|map| map.outside_id.is_empty()) {
            self.assumed(
                "an ordinary user starts it. If root does, its calls are root's too: drill with `--user root`",
            );
        }
        Ok(())
    }

    /// The probe can read its environment only from /proc, so with no interpreter the leak could go unseen.
    pub(super) fn report_kept_environment(&mut self) -> Result<(), Fault> {
        if self.config.keep_env && ["sh", "python3"].iter().all(|name| self.tier.absent.contains(*name)) {
            self.tier.add_setting(&KEPT_ENVIRONMENT, "keep_env", "`keep_env` passes on every variable".into())?;
        }
        Ok(())
    }

    pub(super) fn review_for_jail(&mut self) {
        // `log_level` is the harness's own doing, and `jail` has no log.
        for field in NsjailJail::unhonoured(&self.config).into_iter().filter(|field| *field != "log_level") {
            let reach = match field {
                _ if says_where_cgroups_are(field) => {
                    self.tier.note(format!("`{field}` is not used: `jail` finds a place for its cgroups by itself."));
                    continue;
                }
                "traffic_rule" | "cgroup_net_cls_classid" => Some(Reach::Uses(Use::Network)),
                "cgroup_mem_memsw_max" | "cgroup_mem_swap_max" => self.swap_reach(),
                "cgroup_cpu_ms_per_sec" => None,
                "experimental_mnt" => Some(Reach::Uses(Use::Files)),
                _ if BESIDE_ISOLATION.contains(&field) => None,
                "no_pivotroot" => Some(Reach::Uses(Use::Files)),
                _ => Some(Reach::Everything),
            };
            self.unhonoured(format!("`jail` does not carry out `{field}`"), reach);
        }
        let config = &self.config;
        let (shares_pids, shares_users) = (!config.clone_newpid, !config.clone_newuser);
        if shares_pids && !config.cgroup_limits().is_empty() {
            let what = "`jail` ends all that is left in a call's cgroup, which nsjail does not without `clone_newpid`";
            self.unhonoured(what.into(), Some(Reach::Uses(Use::Survival)));
        }
        if shares_pids && shares_users {
            let what = "`jail` hides its own process, which nsjail does not without `clone_newpid` and `clone_newuser`";
            self.unhonoured(what.into(), Some(Reach::categories(&[Category::Env, Category::Process])));
        }
    }

    /// `jail` allows no swap, so its limit is tighter than one that does.
    fn swap_reach(&self) -> Option<Reach> {
        let config = &self.config;
        (config.cgroup_mem_swap_max > 0 || config.cgroup_mem_memsw_max > config.cgroup_mem_max)
            .then_some(Reach::Uses(Use::Memory))
    }

    fn unhonoured(&mut self, what: String, reach: Option<Reach>) {
        if let Some(reach) = reach {
            self.tier.caveats.doubt(reach, format!("{what}: {USE_NSJAIL}"));
        }
        self.gap(what, USE_NSJAIL);
    }

    pub(super) fn review_for_nsjail(&mut self) {
        let limits = self.config.cgroup_limits();
        for field in self.config.changed_fields().into_iter().filter(|field| field.contains("cgroup")) {
            let is_passed_on = match field {
                "clone_newcgroup" => true,
                _ if says_where_cgroups_are(field) => {
                    self.changed(format_args!("`{field}` gives way to the arena's cgroup, in the host's version"));
                    continue;
                }
                "cgroup_pids_max" => limits.contains(&Limit::Pids),
                _ => field.starts_with("cgroup_mem_") && limits.contains(&Limit::Memory),
            };
            if !is_passed_on {
                self.changed(format_args!("`{field}` is dropped, since only memory and pids limits are passed on"));
            }
        }
    }
}

fn says_where_cgroups_are(field: &str) -> bool {
    field.ends_with("_mount") || field.ends_with("_parent") || field.ends_with("cgroupv2")
}
