# What the tier `serve` offers: a shell in the jail, under the default policy.
tools:
  shell:
    arguments: { properties: { script: { type: string } }, required: [script] }
    command: [sh, -c, "{script}"]
