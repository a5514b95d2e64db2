# What the last release applied for a router, less its certificate. Updates must start from this.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels: {app.kubernetes.io/managed-by: trimtab-router, router: router}
  name: trimtab:router:the-namespace:router
rules:
- apiGroups: [route.openshift.io]
  resources: [routes]
  verbs: [list, watch]
- apiGroups: [route.openshift.io]
  resources: [routes/status]
  verbs: [update]
- apiGroups: ['']
  resources: [services]
  verbs: [list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels: {app.kubernetes.io/managed-by: trimtab-router, router: router}
  name: trimtab:router:the-namespace:router
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'trimtab:router:the-namespace:router'}
subjects:
- {kind: ServiceAccount, name: router, namespace: the-namespace}
---
apiVersion: v1
data: {password: b2xkLXBhc3N3b3Jk, username: YWRtaW4=}
kind: Secret
metadata:
  annotations: {trimtab/revision: a3176fcb}
  labels: {app.kubernetes.io/managed-by: trimtab-router, router: router}
  name: router-stats
  namespace: the-namespace
type: kubernetes.io/basic-auth
---
apiVersion: v1
kind: Service
metadata:
  labels: {app.kubernetes.io/managed-by: trimtab-router, router: router}
  name: router
  namespace: the-namespace
spec:
  ports:
  - {name: http, port: 80, protocol: TCP, targetPort: 80}
  - {name: https, port: 443, protocol: TCP, targetPort: 443}
  - {name: stats, port: 1936, protocol: TCP, targetPort: 1936}
  selector: {router: router}
  type: ClusterIP
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels: {app.kubernetes.io/managed-by: trimtab-router, router: router}
  name: router
  namespace: the-namespace
spec:
  replicas: 1
  selector:
    matchLabels: {router: router}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    type: RollingUpdate
  template:
    metadata:
      annotations: {trimtab/secrets: a3176fcb}
      labels: {router: router}
    spec:
      containers:
      - env:
        - {name: DEFAULT_CERTIFICATE_DIR, value: /etc/pki/tls/private}
        - {name: EXTENDED_VALIDATION, value: 'true'}
        - {name: ROUTER_LISTEN_ADDR, value: '0.0.0.0:1936'}
        - {name: ROUTER_METRICS_TYPE, value: haproxy}
        - {name: ROUTER_SERVICE_HTTPS_PORT, value: '443'}
        - {name: ROUTER_SERVICE_HTTP_PORT, value: '80'}
        - {name: ROUTER_SERVICE_NAME, value: router}
        - {name: ROUTER_SERVICE_NAMESPACE, value: the-namespace}
        - {name: ROUTE_LABELS, value: shard=the-namespace}
        - name: STATS_PASSWORD
          valueFrom:
            secretKeyRef: {key: password, name: router-stats}
        - {name: STATS_PORT, value: '1936'}
        - name: STATS_USERNAME
          valueFrom:
            secretKeyRef: {key: username, name: router-stats}
        image: example.test/router:4.20
        livenessProbe:
          httpGet: {path: /healthz, port: 1936}
          periodSeconds: 10
          timeoutSeconds: 5
        name: router
        ports:
        - {containerPort: 80, hostPort: 80, name: http, protocol: TCP}
        - {containerPort: 443, hostPort: 443, name: https, protocol: TCP}
        - {containerPort: 1936, hostPort: 1936, name: stats, protocol: TCP}
        readinessProbe:
          httpGet: {path: /healthz/ready, port: 1936}
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: true
          capabilities:
            add: [NET_BIND_SERVICE]
            drop: [ALL]
          seccompProfile: {type: RuntimeDefault}
        startupProbe:
          failureThreshold: 40
          httpGet: {path: /healthz, port: 1936}
          periodSeconds: 3
          timeoutSeconds: 5
        volumeMounts:
        - {mountPath: /etc/pki/tls/private, name: server-certificate, readOnly: true}
      dnsPolicy: ClusterFirstWithHostNet
      hostNetwork: true
      nodeSelector: {pool: the-pool}
      serviceAccountName: router
      terminationGracePeriodSeconds: 90
      volumes:
      - name: server-certificate
        secret: {secretName: router-certs}
