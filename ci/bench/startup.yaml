# The tiers whose startup the targets compare.
tiers:
  none: {}
  bwrap: {}
  jail: {}
  jail-equal: { base: jail, nsjail: equal.cfg }
  jail-cgroups: { base: jail, nsjail: equal.cfg, flags: &limits --cgroup_mem_max 536870912 --cgroup_pids_max 64 }
  nsjail-cgroups: { base: nsjail, nsjail: equal.cfg, flags: *limits }
