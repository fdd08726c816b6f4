{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "revroll.metadata" (dict "root" . "name" "revroll" "namespace" .Release.Namespace) }}
spec:
  podSelector:
    matchLabels:
      {{- include "revroll.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: http}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        # Where OpenShift's DNS Pods listen.
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
        {{- range .Values.networkPolicy.egressPorts }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
    {{- range .Values.probes.cidrs }}
    - to: [{ipBlock: {cidr: {{ quote . }}}}]
    {{- end }}
    {{- with .Values.networkPolicy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
