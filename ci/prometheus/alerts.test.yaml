# For each alert, tier `bad` is just over its threshold, and tier `good` just under it.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'sandrill_serve_startup_seconds_bucket{tier="bad",start="cold",le="1.0"}', values: 0+985x30 }
      - { series: 'sandrill_serve_startup_seconds_bucket{tier="bad",start="cold",le="2.5"}', values: 0+1000x30 }
      - { series: 'sandrill_serve_startup_seconds_bucket{tier="bad",start="cold",le="+Inf"}', values: 0+1000x30 }
      - { series: 'sandrill_serve_startup_seconds_bucket{tier="good",start="cold",le="1.0"}', values: 0+995x30 }
      - { series: 'sandrill_serve_startup_seconds_bucket{tier="good",start="cold",le="2.5"}', values: 0+1000x30 }
      - { series: 'sandrill_serve_startup_seconds_bucket{tier="good",start="cold",le="+Inf"}', values: 0+1000x30 }
      - { series: 'sandrill_serve_calls_total{tier="bad"}', values: 0+1000x30 }
      - { series: 'sandrill_serve_refused_calls_total{tier="bad"}', values: 0+6x30 }
      - { series: 'sandrill_serve_calls_total{tier="good"}', values: 0+1000x30 }
      - { series: 'sandrill_serve_refused_calls_total{tier="good"}', values: 0+4x30 }
      - { series: 'sandrill_serve_leaks_total{tier="bad"}', values: 0x19 1x40 }
      - { series: 'sandrill_serve_leaks_total{tier="early"}', values: 1x60 }
      - { series: 'sandrill_serve_leaks_total{tier="good"}', values: 0x60 }
      - { series: 'sandrill_serve_signature_failures_total{tier="bad"}', values: 0x19 1x40 }
      - { series: 'sandrill_serve_signature_failures_total{tier="good"}', values: 0x60 }
      - { series: 'sandrill_serve_rules_fired_total{tier="bad",severity="critical"}', values: 0x19 1x40 }
      - { series: 'sandrill_serve_rules_fired_total{tier="good",severity="high"}', values: 0+5x60 }
      - { series: sandrill_serve_policy_in_force, values: 1x19 0x40 }
    alert_rule_test:
      - alertname: SandrillSlowStartup
        eval_time: 20m
        exp_alerts:
          - exp_labels: { tier: bad, start: cold, severity: warning }
            exp_annotations: { summary: The p99 of cold starts in tier bad is over 1 s. }
      - alertname: SandrillManyRefusals
        eval_time: 20m
        exp_alerts:
          - exp_labels: { tier: bad, severity: warning }
            exp_annotations: { summary: Over 0.5% of the calls in tier bad meet a refusal. }
      - alertname: SandrillLeak
        eval_time: 1m
        exp_alerts:
          - exp_labels: { tier: early, severity: critical }
            exp_annotations: { summary: A process outlived its sandbox in tier early. }
      - alertname: SandrillLeak
        eval_time: 21m
        exp_alerts:
          - exp_labels: { tier: bad, severity: critical }
            exp_annotations: { summary: A process outlived its sandbox in tier bad. }
      - { alertname: SandrillLeak, eval_time: 40m }
      - alertname: SandrillSignatureFailure
        eval_time: 21m
        exp_alerts:
          - exp_labels: { tier: bad, severity: critical }
            exp_annotations: { summary: A sandbox in tier bad sent a message with a wrong signature. }
      - alertname: SandrillCriticalRule
        eval_time: 21m
        exp_alerts:
          - exp_labels: { tier: bad, severity: critical }
            exp_annotations: { summary: A critical rule fired in tier bad. }
      - { alertname: SandrillPolicyRefused, eval_time: 19m }
      - alertname: SandrillPolicyRefused
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A changed policy was refused, so the earlier one is still in force." }
