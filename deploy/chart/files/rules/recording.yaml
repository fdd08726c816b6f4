# Two objectives, each with an error ratio and a burn rate per window. `cluster` is kept wherever it exists.
groups:
  - name: revroll.objectives
    rules:
      - record: revroll:objective:ratio
        labels: {slo: claim-availability}
        expr: vector(99.5 / 100)
      - record: revroll:objective:ratio
        labels: {slo: promotion-success}
        expr: vector(95 / 100)

      # `max`, because two replicas can both report for a moment when the leader changes.
      - record: revroll:claims:max
        expr: max by (cluster, composition, revision, ready) (revroll_claims)
      - record: revroll:claims_not_ready:ratio
        expr: >-
          1 - (sum by (cluster, composition) (revroll:claims:max{ready="true"})
               or 0 * sum by (cluster, composition) (revroll:claims:max))
              / sum by (cluster, composition) (revroll:claims:max)

      # The share of claim-time that was not Ready.
      - record: revroll:errors:ratio
        labels: {slo: claim-availability, window: 5m}
        expr: avg_over_time(revroll:claims_not_ready:ratio[5m])
      - record: revroll:errors:ratio
        labels: {slo: claim-availability, window: 30m}
        expr: avg_over_time(revroll:claims_not_ready:ratio[30m])
      - record: revroll:errors:ratio
        labels: {slo: claim-availability, window: 1h}
        expr: avg_over_time(revroll:claims_not_ready:ratio[1h])
      - record: revroll:errors:ratio
        labels: {slo: claim-availability, window: 2h}
        expr: avg_over_time(revroll:claims_not_ready:ratio[2h])
      - record: revroll:errors:ratio
        labels: {slo: claim-availability, window: 6h}
        expr: avg_over_time(revroll:claims_not_ready:ratio[6h])
      - record: revroll:errors:ratio
        labels: {slo: claim-availability, window: 1d}
        expr: avg_over_time(revroll:claims_not_ready:ratio[1d])
      - record: revroll:errors:ratio
        labels: {slo: claim-availability, window: 3d}
        expr: avg_over_time(revroll:claims_not_ready:ratio[3d])
      - record: revroll:errors:ratio
        labels: {slo: claim-availability, window: 30d}
        expr: avg_over_time(revroll:claims_not_ready:ratio[30d])

  # Mimir takes at most 20 rules in a group.
  - name: revroll.promotions
    rules:
      # Claims that were verified or failed. A holdout says nothing about the revision.
      - record: revroll:promotions:increase
        labels: {window: 5m}
        expr: sum by (cluster, composition, outcome) (increase(revroll_promotions_total{outcome!="Held"}[5m]))
      - record: revroll:promotions:increase
        labels: {window: 30m}
        expr: sum by (cluster, composition, outcome) (increase(revroll_promotions_total{outcome!="Held"}[30m]))
      - record: revroll:promotions:increase
        labels: {window: 1h}
        expr: sum by (cluster, composition, outcome) (increase(revroll_promotions_total{outcome!="Held"}[1h]))
      - record: revroll:promotions:increase
        labels: {window: 2h}
        expr: sum by (cluster, composition, outcome) (increase(revroll_promotions_total{outcome!="Held"}[2h]))
      - record: revroll:promotions:increase
        labels: {window: 6h}
        expr: sum by (cluster, composition, outcome) (increase(revroll_promotions_total{outcome!="Held"}[6h]))
      - record: revroll:promotions:increase
        labels: {window: 1d}
        expr: sum by (cluster, composition, outcome) (increase(revroll_promotions_total{outcome!="Held"}[1d]))
      - record: revroll:promotions:increase
        labels: {window: 3d}
        expr: sum by (cluster, composition, outcome) (increase(revroll_promotions_total{outcome!="Held"}[3d]))
      - record: revroll:promotions:increase
        labels: {window: 30d}
        expr: sum by (cluster, composition, outcome) (increase(revroll_promotions_total{outcome!="Held"}[30d]))
      - record: revroll:errors:ratio
        labels: {slo: promotion-success}
        expr: >-
          sum without (outcome) (revroll:promotions:increase{outcome="Failed"})
          / clamp_min(sum without (outcome) (revroll:promotions:increase), 1)

      # At 1, the budget lasts exactly 30 days.
      - record: revroll:budget_burn:ratio
        expr: revroll:errors:ratio / on (slo) group_left () (1 - max by (slo) (revroll:objective:ratio))

      # The long window shows that the burn matters, the short one that it goes on.
      # A page is for 2% of the budget in an hour or 5% in six; a ticket for 10% in a day or in three.
      - record: revroll:budget_burn:alerting
        labels: {severity: page}
        expr: >-
          max without (window) (
            revroll:budget_burn:ratio{window="1h"} > 14.4 and ignoring (window) revroll:budget_burn:ratio{window="5m"} > 14.4
            or revroll:budget_burn:ratio{window="6h"} > 6 and ignoring (window) revroll:budget_burn:ratio{window="30m"} > 6)
      - record: revroll:budget_burn:alerting
        labels: {severity: ticket}
        expr: >-
          max without (window) (
            revroll:budget_burn:ratio{window="1d"} > 3 and ignoring (window) revroll:budget_burn:ratio{window="2h"} > 3
            or revroll:budget_burn:ratio{window="3d"} > 1 and ignoring (window) revroll:budget_burn:ratio{window="6h"} > 1)
