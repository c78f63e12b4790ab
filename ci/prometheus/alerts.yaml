# Alerts on the metrics of `sandrill serve`. `promtool test rules alerts.test.yaml` tests them.
groups:
  - name: sandrill
    rules:
      - alert: SandrillSlowStartup
        expr: histogram_quantile(0.99, sum by (instance, tier, start, le) (rate(sandrill_serve_startup_seconds_bucket[5m]))) > 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The p99 of {{ $labels.start }} starts in tier {{ $labels.tier }} is over 1 s." }
      - alert: SandrillManyRefusals
        expr: rate(sandrill_serve_refused_calls_total[5m]) / rate(sandrill_serve_calls_total[5m]) > 0.005
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Over 0.5% of the calls in tier {{ $labels.tier }} meet a refusal." }
      # In these three, the second half is for a count that was already there at the first scrape.
      - alert: SandrillLeak
        expr: >-
          increase(sandrill_serve_leaks_total[15m]) > 0
          or (sandrill_serve_leaks_total > 0 unless sandrill_serve_leaks_total offset 15m)
        labels: { severity: critical }
        annotations: { summary: "A process outlived its sandbox in tier {{ $labels.tier }}." }
      - alert: SandrillSignatureFailure
        expr: >-
          increase(sandrill_serve_signature_failures_total[15m]) > 0
          or (sandrill_serve_signature_failures_total > 0 unless sandrill_serve_signature_failures_total offset 15m)
        labels: { severity: critical }
        annotations: { summary: "A sandbox in tier {{ $labels.tier }} sent a message with a wrong signature." }
      - alert: SandrillCriticalRule
        expr: >-
          increase(sandrill_serve_rules_fired_total{severity="critical"}[15m]) > 0
          or (sandrill_serve_rules_fired_total{severity="critical"} > 0 unless sandrill_serve_rules_fired_total offset 15m)
        labels: { severity: critical }
        annotations: { summary: "A critical rule fired in tier {{ $labels.tier }}." }
      - alert: SandrillPolicyRefused
        expr: sandrill_serve_policy_in_force == 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "A changed policy was refused, so the earlier one is still in force." }
