version: 1
tiers:
  tight: { policy: ../policies/rules.yaml }
tools:
  shell:
    description: Runs a shell script.
    arguments: { properties: { script: { type: string } }, required: [script] }
    command: [sh, -c, "{script}"]
    sandbox_tier: tight
    limits: { wall_time: 2s }
    fallback: [jail]
    audit_contract: { encrypt_to: [age1ahtqyx8eaufp5ywyhxgrx5fzf8w4agghzvfld9k8pzcak9drzcvs3zk55e], sample_every: 500ms }
