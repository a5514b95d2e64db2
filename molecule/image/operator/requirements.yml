---
collections:
  - name: kubernetes.core
