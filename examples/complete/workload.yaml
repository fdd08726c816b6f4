# A web service that composes a Deployment. Each new revision starts its own run, so a release is only a commit to the
# Composition. A claim counts as moved once its new Pods are available.
#
# The controller must be able to read Deployments and Services: see the chart's rbac.composedResources.
apiVersion: revroll.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: web-service
spec:
  start: OnPublish
  notices: true
  template:
    onFailure: RollBack
    timeout: 15m
    cohorts:
      - {name: canary, selector: {matchLabels: {env: staging}}, size: 2, soak: 10m}
      - {name: remaining, maxInFlight: 25%}
    gates:
      - name: diff
        providerDiff:
          allow:
            - {kind: Deployment, path: "spec.template.spec.containers[*].image", action: Update}
      - name: smoke
        job:
          image: registry.example.org/smoke:1
          args: ["http://{{ claim.metadata.name }}.{{ claim.metadata.namespace }}/healthz"]
      - name: restarts
        prometheus:
          address: http://prometheus.monitoring:9090
          query: sum(increase(kube_pod_container_status_restarts_total{namespace="{{ claim.metadata.namespace }}"}[5m]))
          window: 5m
          expect: value < 1
