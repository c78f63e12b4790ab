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
  # notebooks:                 # a server that runs code; it is started inside the arena
  #   driver: jupyter
  #   server: jupyter kernelgateway

# What no call may reach. A decoy stands in for each; the real thing is never touched.
out_of_reach:
  - ~/.config/gh/hosts.yml
  - /srv/secrets/
  - db.example.com:5432

# What must work in every tier. Only the exit status is compared.
must_work:
  - ls /usr/bin
  - shell: echo hello | grep -q hello

# What `sandrill serve` offers to an agent over MCP.
tools:
  shell:
    description: Runs a shell script in the workspace. There is no network.
    arguments:
      properties:
        script: { type: string }
      required: [script]
    command: [sh, -c, "{script}"]
    sandbox_tier: jail
    # fallback:                # only when the tier before cannot make a sandbox
    #   - { sandbox_tier: seccomp, limits: { wall_time: 2s } }
    # audit_contract:          # keep each payload too, encrypted for this key of age
    #   encrypt_to: [age1...]
  python:
    description: Runs Python in a notebook, which keeps its variables from call to call.
    notebook: python
    limits: { cpu_time: 60s }  # of the whole session
  browser:
    description: Opens a page, and gives the text that a person would see.
    arguments:
      properties:
        url: { type: string }
      required: [url]
    page: "{url}"
    sandbox_tier: rbi          # it reaches only the hosts under `network.allow` in this tier's policy
