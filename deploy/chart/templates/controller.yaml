{{- $own := dict "root" . "name" "revroll" "namespace" .Release.Namespace -}}
{{- $volumes := .Values.extraVolumes | default list -}}
{{- $mounts := .Values.extraVolumeMounts | default list -}}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) -}}
{{- with .Values.knowledge -}}
{{- $volumes = append $volumes (dict "name" "knowledge" "configMap" (dict "name" "revroll-knowledge")) -}}
{{- $mounts = append $mounts (dict "name" "knowledge" "mountPath" "/etc/revroll" "readOnly" true) -}}
{{- /* The controller reads the file once, so a change must restart it. */ -}}
{{- $_ := set $annotations "checksum/knowledge" (toYaml . | sha256sum) -}}
apiVersion: v1
kind: ConfigMap
{{ include "revroll.metadata" (merge (dict "name" "revroll-knowledge") $own) }}
data:
  knowledge.yaml: |
    {{- toYaml . | nindent 4 }}
---
{{ end -}}
apiVersion: v1
kind: ServiceAccount
{{ include "revroll.metadata" $own }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "revroll.metadata" $own }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "revroll.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "revroll.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: revroll
      # Otherwise the Service would add REVROLL_* variables, which the controller could take for settings.
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "revroll.selector" . | nindent 14 }}
      {{- $optional := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- range $field, $value := set $optional "volumes" $volumes }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "revroll.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --namespace={{ .Release.Namespace }}
            - --listen=0.0.0.0:8080
            {{- range .Values.probes.cidrs }}
            - --probe-cidr={{ . }}
            {{- end }}
            {{- if .Values.rbac.refreshProviders }}
            - --refresh-providers
            {{- end }}
            {{- if .Values.knowledge }}
            - --knowledge=/etc/revroll/knowledge.yaml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- $settings := dict
              "REVROLL_PROBE_IMAGE" (.Values.probes.image | default (include "revroll.image" .))
              "REVROLL_PROBE_IMAGE_PULL_SECRET" (join "," .Values.probes.imagePullSecrets)
              "REVROLL_CROSSPLANE_NAMESPACE" .Values.crossplane.namespace
              "REVROLL_FLEET_NAMESPACES" (join "," .Values.rbac.fleetNamespaces)
              "REVROLL_ALLOW_EXEC" (join "," .Values.fleet.allowExec)
              "REVROLL_LOG_FORMAT" .Values.log.format
              "REVROLL_LOG" .Values.log.level
              "REVROLL_ARCHIVE" .Values.archive.url
              "REVROLL_CLUSTER_NAME" .Values.clusterName
              "REVROLL_PLAYBOOKS_URL" .Values.playbooksUrl
              "OTEL_EXPORTER_OTLP_ENDPOINT" .Values.tracing.endpoint }}
            {{- range $name, $value := $settings }}
            {{- if $value }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
            {{- with $secret := .Values.notifications.secretName }}
            {{- range list "slack" "teams" "webhook" }}
            - name: REVROLL_NOTIFY_{{ upper . }}
              valueFrom:
                secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}, optional: true}
            {{- end }}
            {{- end }}
            {{- with .Values.tracing.secretName }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: headers}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.archive.secretName }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
        {{- with .Values.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
{{ include "revroll.metadata" $own }}
spec:
  selector:
    {{- include "revroll.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "revroll.metadata" $own }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "revroll.selector" . | nindent 6 }}
{{- end }}
