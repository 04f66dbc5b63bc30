apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: kernhost
  labels:
    app.kubernetes.io/name: kernhost
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kernhost
  podMetricsEndpoints:
    - port: http
      path: /metrics
      authorization:
        credentials: {name: kernhost-http, key: token}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
