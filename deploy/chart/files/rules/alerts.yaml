# `severity` is page or ticket. Each alert names its playbook; the chart turns that into a runbook_url.
groups:
  - name: revroll.budgets
    rules:
      - alert: RevrollClaimAvailabilityBurn
        expr: revroll:budget_burn:alerting{slo="claim-availability", severity="page"}
        for: 2m
        labels: {severity: page}
        annotations: &availability
          summary: Claims of {{ $labels.composition }} are not Ready, at {{ printf "%.0f" $value }} times their budget
          playbook: playbooks/claim-availability.md
      - alert: RevrollClaimAvailabilityBurn
        expr: >-
          revroll:budget_burn:alerting{slo="claim-availability", severity="ticket"}
          unless ignoring (severity) revroll:budget_burn:alerting{severity="page"}
        for: 1h
        labels: {severity: ticket}
        annotations: *availability

      # One failed canary is all of its hour's promotions, and is the halt's business. A page takes two.
      - alert: RevrollPromotionSuccessBurn
        expr: >-
          revroll:budget_burn:alerting{slo="promotion-success", severity="page"}
          and on (cluster, composition) round(revroll:promotions:increase{outcome="Failed", window="6h"}) >= 2
        for: 2m
        labels: {severity: page}
        annotations: &promotions
          summary: Moves of {{ $labels.composition }} claims fail, at {{ printf "%.0f" $value }} times their budget
          playbook: playbooks/promotion-failures.md
      - alert: RevrollPromotionSuccessBurn
        expr: >-
          revroll:budget_burn:alerting{slo="promotion-success", severity="ticket"}
          and on (cluster, composition) round(revroll:promotions:increase{outcome="Failed", window="3d"}) >= 2
          unless ignoring (severity) revroll:budget_burn:alerting{severity="page"}
        for: 1h
        labels: {severity: ticket}
        annotations: *promotions

  - name: revroll.runs
    rules:
      # Looking back a minute bridges a change of leader. A failed claim may be broken now, so it pages.
      - alert: RevrollRolloutHalted
        expr: >-
          max by (cluster, composition, rollout, reason) (max_over_time(revroll_rollout_halted[1m]))
          and on (cluster, rollout) max_over_time(revroll_rollout_claims{state="failed"}[1m]) > 0
        labels: {severity: page}
        annotations: &halted
          summary: "{{ $labels.rollout }} halted: {{ $labels.reason }}"
          playbook: playbooks/rollout-halted.md
      - alert: RevrollRolloutHalted
        expr: >-
          max by (cluster, composition, rollout, reason) (max_over_time(revroll_rollout_halted[1m]))
          unless on (cluster, rollout) max_over_time(revroll_rollout_claims{state="failed"}[1m]) > 0
        labels: {severity: ticket}
        annotations: *halted

      # The member's own alert pages if a claim failed.
      - alert: RevrollFleetHalted
        expr: max by (cluster, composition, fleet, reason) (max_over_time(revroll_fleet_halted[1m]))
        labels: {severity: ticket}
        annotations:
          summary: "The fleet {{ $labels.fleet }} halted: {{ $labels.reason }}"
          playbook: playbooks/fleet-halted.md
      - alert: RevrollFleetClusterUnreachable
        expr: max by (cluster, composition, fleet) (max_over_time(revroll_fleet_unreachable_clusters[1m])) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "The fleet {{ $labels.fleet }} cannot reach {{ $value }} of its clusters"
          playbook: playbooks/fleet-halted.md

      # A suspension, a closed window and a set pace are waits that somebody chose.
      - alert: RevrollRolloutWaiting
        expr: >-
          max by (cluster, composition, rollout, reason) (
            max_over_time(revroll_rollout_waiting{reason!~"Resume|Window|Pace"}[1m]))
        for: 4h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.rollout }} has waited four hours for {{ $labels.reason }}"
          playbook: playbooks/rollout-waiting.md

      - alert: RevrollRolloutNeedsAttention
        expr: max by (cluster, composition, rollout, reason) (max_over_time(revroll_rollout_overdue[1m]))
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.rollout }} has waited past its deadline for {{ $labels.reason }}"
          playbook: playbooks/rollout-waiting.md

      - alert: RevrollClaimsEscaped
        expr: max by (cluster, composition, rollout) (revroll_rollout_escaped_claims) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} claims reached the target of {{ $labels.rollout }} without its gates"
          playbook: playbooks/claims-escaped.md

      - alert: RevrollScratchLeftovers
        expr: max by (cluster, composition) (revroll_scratch_leftovers) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Objects that gates created for {{ $labels.composition }} have not gone
          playbook: playbooks/scratch-leftovers.md

  - name: revroll.claims
    rules:
      - alert: RevrollCompositeLeftPaused
        expr: max by (cluster, composition) (revroll_composites_left_paused) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: revroll cannot resume composite resources of {{ $labels.composition }} that it paused to move their keys
          playbook: playbooks/composite-left-paused.md

      - alert: RevrollClaimsUnpinned
        expr: max by (cluster, composition) (revroll_claims_unpinned) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} claims of {{ $labels.composition }} would jump to a new revision"
          playbook: playbooks/claims-unpinned.md

      # A recheck that finds drift is repeated within five minutes, so a claim that was only caught in mid-change is over by then.
      - alert: RevrollPinnedClaimsChanged
        expr: max by (cluster, composition) (revroll_inputs_changed + revroll_claims_drifted + revroll_claims_unchecked) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "The pinned claims of {{ $labels.composition }} have changed with no run, or cannot be checked"
          playbook: playbooks/pinned-claims-changed.md

      - alert: RevrollUnsupportedRevisions
        expr: max by (cluster, composition) (max_over_time(revroll_claims_unsupported[5m])) > 0
        for: 1d
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} claims of {{ $labels.composition }} are on an unsupported revision"
          playbook: playbooks/unsupported-revisions.md

  - name: revroll.controller
    rules:
      # The last term finds one silent cluster among many.
      - alert: RevrollNoLeader
        expr: >-
          absent(revroll_leader) or max by (cluster) (revroll_leader) == 0
          or (max by (cluster) (max_over_time(revroll_leader{cluster!=""}[6h])) unless on (cluster) revroll_leader)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No revroll controller leads, so moved claims go unwatched and new claims may wait
          playbook: playbooks/controller-down.md

      - alert: RevrollReconcileErrors
        expr: >-
          sum by (cluster, reconciler) (rate(revroll_reconciles_total{result="error"}[15m]))
          / sum by (cluster, reconciler) (rate(revroll_reconciles_total[15m])) > 0.25
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.reconciler }} reconciles fail"
          playbook: playbooks/reconcile-errors.md

      - alert: RevrollDeliveriesFailing
        expr: sum by (cluster, destination) (increase(revroll_deliveries_total{result!="sent"}[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: revroll could not deliver to {{ $labels.destination }}
          playbook: playbooks/deliveries-failing.md
