apiVersion: apps/v1
kind: Deployment
metadata:
  name: "{{ .Release.Name }}"
  namespace: "{{ .Release.Namespace }}"
spec:
  replicas: 1
  selector:
    matchLabels: {app: "{{ .Release.Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Release.Name }}", chart: "{{ .Chart.Version }}"}
    spec:
      containers:
        - name: web
          image: "registry.example.org/web:{{ .Values.tag }}"
