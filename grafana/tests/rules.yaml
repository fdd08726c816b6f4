# promtool test rules grafana/tests/rules.yaml
rule_files: [../rules/recording.yaml, ../rules/alerts.yaml]
evaluation_interval: 1m
group_eval_order: [revroll.objectives, revroll.promotions, revroll.budgets, revroll.runs, revroll.claims, revroll.controller]

tests:
  - name: a quiet fleet raises nothing, and burns nothing
    interval: 1m
    input_series:
      - {series: 'revroll_leader{pod="a"}', values: 1x90}
      - {series: 'revroll_leader{pod="b"}', values: 0x90}
      - {series: 'revroll_claims{composition="pg", revision="9", ready="true"}', values: 34x90}
      - {series: 'revroll_promotions_total{composition="pg", outcome="Verified"}', values: 0x90}
      - {series: 'revroll_promotions_total{composition="pg", outcome="Failed"}', values: 0x90}
      - {series: 'revroll_promotions_total{composition="pg", outcome="Held"}', values: 0+1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 90m, exp_samples: []}
      - expr: count(revroll:budget_burn:ratio == 0)
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 16}]

  - name: an outage pages, and the page ends soon after the outage does
    interval: 1m
    input_series:
      - {series: 'revroll_claims{composition="pg", revision="9", ready="true"}', values: 10x360 5x14 10x60}
      - {series: 'revroll_claims{composition="pg", revision="9", ready="false"}', values: _x361 5x14 stale}
    alert_rule_test:
      - {alertname: RevrollClaimAvailabilityBurn, eval_time: 365m}
      - alertname: RevrollClaimAvailabilityBurn
        eval_time: 375m
        exp_alerts:
          - exp_labels: {severity: page, slo: claim-availability, composition: pg}
            exp_annotations:
              summary: Claims of pg are not Ready, at 25 times their budget
              playbook: playbooks/claim-availability.md
      - {alertname: RevrollClaimAvailabilityBurn, eval_time: 385m}

  - name: one claim in fifty that stays down is a ticket, and a fleet that is all down a page alone
    interval: 1m
    input_series:
      - {series: 'revroll_claims{composition="pg", revision="9", ready="true"}', values: 49x90}
      - {series: 'revroll_claims{composition="pg", revision="9", ready="false"}', values: 1x90}
      - {series: 'revroll_claims{composition="redis", revision="2", ready="false"}', values: 3x90}
    promql_expr_test:
      - expr: count by (composition, severity) (ALERTS{alertname="RevrollClaimAvailabilityBurn", alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{composition="pg", severity="ticket"}', value: 1}
          - {labels: '{composition="redis", severity="page"}', value: 1}

  - name: one failed canary is no burn, repeated failures page, and a trickle is a ticket
    interval: 1m
    input_series:
      - {series: 'revroll_promotions_total{composition="canary", outcome="Verified"}', values: 0x120}
      - {series: 'revroll_promotions_total{composition="canary", outcome="Failed"}', values: 0x110 1x9}
      - {series: 'revroll_promotions_total{composition="repeated", outcome="Verified"}', values: 0x120}
      - {series: 'revroll_promotions_total{composition="repeated", outcome="Failed"}', values: 0x110 1 2 3x7}
      - {series: 'revroll_promotions_total{composition="trickle", outcome="Verified"}', values: 0+9x120}
      - {series: 'revroll_promotions_total{composition="trickle", outcome="Failed"}', values: 0+1x120}
    promql_expr_test:
      - expr: count by (composition, severity) (ALERTS{alertname="RevrollPromotionSuccessBurn", alertstate="firing"})
        eval_time: 118m
        exp_samples:
          - {labels: '{composition="repeated", severity="page"}', value: 1}
          - {labels: '{composition="trickle", severity="ticket"}', value: 1}

  - name: a halt pages only if a claim failed, and stays one alert when the leader changes
    interval: 1m
    input_series:
      - {series: 'revroll_rollout_halted{pod="a", composition="pg", rollout="r9", reason="Refused"}', values: 1x3 stale}
      - {series: 'revroll_rollout_halted{pod="b", composition="pg", rollout="r9", reason="Refused"}', values: _x4 1x3}
      - {series: 'revroll_rollout_claims{rollout="r9", state="failed"}', values: 1x7}
      - {series: 'revroll_rollout_halted{composition="redis", rollout="r2", reason="PlanBlocked"}', values: 1x7}
      - {series: 'revroll_rollout_claims{rollout="r2", state="failed"}', values: 0x7}
    alert_rule_test:
      - alertname: RevrollRolloutHalted
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page, composition: pg, rollout: r9, reason: Refused}
            exp_annotations: {summary: "r9 halted: Refused", playbook: playbooks/rollout-halted.md}
          - exp_labels: {severity: ticket, composition: redis, rollout: r2, reason: PlanBlocked}
            exp_annotations: {summary: "r2 halted: PlanBlocked", playbook: playbooks/rollout-halted.md}

  - name: a wait that is overdue pages at once
    interval: 1m
    input_series:
      - {series: 'revroll_rollout_overdue{composition="pg", rollout="r9", reason="Owner"}', values: 1x3}
    alert_rule_test:
      - alertname: RevrollRolloutNeedsAttention
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page, composition: pg, rollout: r9, reason: Owner}
            exp_annotations: {summary: "r9 has waited past its deadline for Owner", playbook: playbooks/rollout-waiting.md}

  - name: standing troubles become tickets in their own time, and a chosen wait never does
    interval: 1m
    input_series:
      - {series: revroll_leader, values: 1x1450}
      - {series: 'revroll_rollout_waiting{composition="pg", rollout="r9", reason="Approval"}', values: 1x1450}
      - {series: 'revroll_rollout_waiting{composition="redis", rollout="r2", reason="Window"}', values: 1x1450}
      - {series: 'revroll_rollout_escaped_claims{composition="pg", rollout="r9"}', values: 2x1450}
      - {series: 'revroll_scratch_leftovers{composition="pg"}', values: 1x1450}
      - {series: 'revroll_composites_left_paused{composition="pg"}', values: 0x1400 1x49}
      - {series: 'revroll_claims_unpinned{composition="pg"}', values: 3x1450}
      - {series: 'revroll_claims_unsupported{composition="pg"}', values: 4x1450}
      - {series: 'revroll_inputs_changed{composition="pg"}', values: 1x1450}
      - {series: 'revroll_claims_drifted{composition="pg"}', values: 0x1450}
      - {series: 'revroll_claims_unchecked{composition="pg"}', values: 0x1450}
      - {series: 'revroll_reconciles_total{reconciler="rollout", result="ok"}', values: 0+1x1450}
      - {series: 'revroll_reconciles_total{reconciler="rollout", result="error"}', values: 0+1x1450}
      - {series: 'revroll_deliveries_total{destination="slack", result="failed"}', values: 0x1400 1x49}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="RevrollClaimsEscaped"}', value: 1}]
      - expr: count by (severity) (ALERTS{alertstate="firing", alertname="RevrollCompositeLeftPaused"})
        eval_time: 1410m
        exp_samples: [{labels: '{severity="page"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing", severity="ticket"})
        eval_time: 1445m
        exp_samples:
          - {labels: '{alertname="RevrollClaimsEscaped"}', value: 1}
          - {labels: '{alertname="RevrollClaimsUnpinned"}', value: 1}
          - {labels: '{alertname="RevrollDeliveriesFailing"}', value: 1}
          - {labels: '{alertname="RevrollPinnedClaimsChanged"}', value: 1}
          - {labels: '{alertname="RevrollReconcileErrors"}', value: 1}
          - {labels: '{alertname="RevrollRolloutWaiting"}', value: 1}
          - {labels: '{alertname="RevrollScratchLeftovers"}', value: 1}
          - {labels: '{alertname="RevrollUnsupportedRevisions"}', value: 1}

  - name: a cluster with no leader pages, whether it says so or falls silent
    interval: 1m
    input_series:
      - {series: 'revroll_leader{cluster="fine"}', values: 1x20}
      - {series: 'revroll_leader{cluster="leaderless"}', values: 0x20}
      - {series: 'revroll_leader{cluster="silent"}', values: 1 1 stale}
    promql_expr_test:
      - expr: count by (cluster) (ALERTS{alertname="RevrollNoLeader", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{cluster="leaderless"}', value: 1}, {labels: '{cluster="silent"}', value: 1}]

  - name: a halted fleet alerts at once, and an unreachable cluster only if it stays away
    interval: 1m
    input_series:
      - {series: 'revroll_fleet_halted{fleet="halted", reason="RevisionDiffers"}', values: 1x40}
      - {series: 'revroll_fleet_unreachable_clusters{fleet="lost"}', values: 1x40}
      - {series: 'revroll_fleet_unreachable_clusters{fleet="blip"}', values: 1x10 0x29}
    promql_expr_test:
      - expr: count by (fleet) (ALERTS{alertname=~"RevrollFleet.*", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{fleet="halted"}', value: 1}]
      - expr: count by (fleet) (ALERTS{alertname="RevrollFleetClusterUnreachable", alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{fleet="lost"}', value: 1}]
