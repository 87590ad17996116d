apiVersion: v1
kind: Namespace
metadata:
  name: rondo
  labels:
    pod-security.kubernetes.io/enforce: restricted
