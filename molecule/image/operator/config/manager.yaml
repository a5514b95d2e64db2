# The arguments, probes and limits that operator-sdk scaffolds.
---
apiVersion: v1
kind: Namespace
metadata:
  name: report-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: report-operator, namespace: report-system}
spec:
  replicas: 1
  selector:
    matchLabels: {control-plane: controller-manager}
  template:
    metadata:
      labels: {control-plane: controller-manager}
    spec:
      serviceAccountName: report-operator
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: controller
          imagePullPolicy: IfNotPresent
          args:
            - --metrics-require-rbac
            - --metrics-secure
            - --metrics-bind-address=:8443
            - --leader-elect
            - --leader-election-id=report-operator
            - --health-probe-bind-address=:6789
          env:
            - {name: ANSIBLE_GATHERING, value: explicit}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          livenessProbe:
            httpGet: {path: /healthz, port: 6789}
            initialDelaySeconds: 15
            periodSeconds: 20
          readinessProbe:
            httpGet: {path: /readyz, port: 6789}
            initialDelaySeconds: 5
            periodSeconds: 10
          resources:
            limits: {cpu: 500m, memory: 768Mi}
            requests: {cpu: 10m, memory: 256Mi}
