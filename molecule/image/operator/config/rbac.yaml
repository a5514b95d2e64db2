# The rights that operator-sdk scaffolds, and no more.
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: report-operator, namespace: report-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: report-operator}
rules:
  - apiGroups: [""]
    resources: [secrets, pods, pods/exec, pods/log]
    verbs: &all [create, delete, get, list, patch, update, watch]
  - apiGroups: [apps]
    resources: [deployments, daemonsets, replicasets, statefulsets]
    verbs: *all
  - apiGroups: [test.trimtab.example]
    resources: [reports, reports/status, reports/finalizers]
    verbs: *all
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: report-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: report-operator}
subjects:
  - {kind: ServiceAccount, name: report-operator, namespace: report-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leader-election, namespace: report-system}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: &all [create, delete, get, list, patch, update, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: *all
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leader-election, namespace: report-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader-election}
subjects:
  - {kind: ServiceAccount, name: report-operator, namespace: report-system}
