{{- $own := dict "root" . "name" "revroll" "namespace" .Release.Namespace }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "revroll.metadata" (merge (dict "labels" .labels) $own) }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: revroll}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}

{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- include "revroll.require" (dict "root" $ "files" "files/rules/*.yaml") }}
{{- $objectives := dict "claim-availability" .objectives.claimAvailability "promotion-success" .objectives.promotionSuccess }}
{{- $groups := concat ($.Files.Get "files/rules/recording.yaml" | fromYaml).groups ($.Files.Get "files/rules/alerts.yaml" | fromYaml).groups }}
{{- range $group := $groups }}
{{- range $rule := $group.rules }}
{{- if eq ($rule.record | default "") "revroll:objective:ratio" }}
{{- $_ := set $rule "expr" (printf "vector(%v / 100)" (get $objectives $rule.labels.slo)) }}
{{- else if and $rule.alert $.Values.playbooksUrl }}
{{- $_ := set $rule.annotations "runbook_url" (printf "%s/%s" (trimSuffix "/" $.Values.playbooksUrl) (base $rule.annotations.playbook)) }}
{{- end }}
{{- end }}
{{- end }}
---
{{- if eq .kind "PrometheusRule" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "revroll.metadata" (merge (dict "labels" .labels) $own) }}
spec:
  {{- dict "groups" $groups | toYaml | nindent 2 }}
{{- else }}
apiVersion: v1
kind: ConfigMap
{{ include "revroll.metadata" (merge (dict "name" "revroll-rules" "labels" .labels) $own) }}
data:
  revroll.yaml: |
    {{- dict "groups" $groups | toYaml | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}

{{- with $dashboards := .Values.monitoring.dashboards }}
{{- if .enabled }}
{{- include "revroll.require" (dict "root" $ "files" "files/dashboards/*.json") }}
{{- range $path, $_ := $.Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
{{- $name := print "revroll-dashboard-" (base $path | trimSuffix ".json") }}
{{ include "revroll.metadata" (merge (dict "name" $name "labels" $dashboards.labels) $own) }}
  {{- with $dashboards.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  revroll-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
{{- end }}
