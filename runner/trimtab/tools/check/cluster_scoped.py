"""The cluster-scoped resources of well-known API groups. A group's others are namespaced."""

_PLURALS = {
    "": "componentstatuses namespaces nodes persistentvolumes",
    "authorization.k8s.io": "selfsubjectaccessreviews selfsubjectrulesreviews subjectaccessreviews",
    "networking.k8s.io": "ingressclasses ipaddresses servicecidrs",
    "rbac.authorization.k8s.io": "clusterrolebindings clusterroles",
    "cert-manager.io": "clusterissuers",
    "gateway.networking.k8s.io": "gatewayclasses",
    **dict.fromkeys(("apps", "autoscaling", "batch", "extensions", "policy"), ""),
    **dict.fromkeys(("coordination.k8s.io", "discovery.k8s.io", "events.k8s.io"), ""),
    **dict.fromkeys(("apps.openshift.io", "monitoring.coreos.com", "route.openshift.io"), ""),
}

CLUSTER_SCOPED = {group: plurals.split() for group, plurals in _PLURALS.items()}
