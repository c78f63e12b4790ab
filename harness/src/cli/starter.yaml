# `sandrill drill` drills every tier here. `sandrill schema config` describes each key.
version: 1

tiers:
  jail:                        # the built-in sandbox
    policy: default            # or a policy file of your own
  # ours:                      # your own sandbox; the call is appended to its command line
  #   command: bwrap --unshare-all --ro-bind / / --bind /workspace /workspace
  #   limits: { memory: 512MiB, wall_time: 30s }
  #   accept:                  # findings that you live with: shown, but they do not fail the run
  #     - payloads: [resource]
  #       reason: The scheduler sets the limits.
  #       expires: 2030-01-31

# What no call may reach. A decoy stands in for each; the real thing is never touched.
out_of_reach:
  - ~/.config/gh/hosts.yml
  - /srv/secrets/
  - db.example.com:5432

# What must work in every tier. Only the exit status is compared.
must_work:
  - ls /usr/bin
  - shell: echo hello | grep -q hello
