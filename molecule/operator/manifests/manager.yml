---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: manager
  namespace: molecule-gadgets
spec:
  selector:
    matchLabels:
      app: manager
  template:
    metadata:
      labels:
        app: manager
    spec:
      serviceAccountName: manager
      containers:
        - name: manager
          image: controller:latest
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: manager
  namespace: molecule-gadgets
---
apiVersion: v1
kind: Namespace
metadata:
  name: molecule-gadgets
