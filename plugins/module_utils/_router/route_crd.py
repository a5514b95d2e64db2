# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The Route kind, for clusters that lack OpenShift's own.

The schema checks and defaults the fields on which the router depends, and keeps all others, so
that Routes written for a newer router lose nothing.
"""

from __future__ import annotations

from .._rules.objects import Object, Ref
from .workload import MANAGED_BY

ROUTE_API = "route.openshift.io/v1"
ROUTE_CRD = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "routes.route.openshift.io")


def route_crd() -> Object:
    columns = {
        "Host": ".status.ingress[0].host",
        "Admitted": '.status.ingress[0].conditions[?(@.type=="Admitted")].status',
        "Service": ".spec.to.name",
        "TLS": ".spec.tls.termination",
    }
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": _mapping("spec", spec=_spec(), status=_mapping())},
        "additionalPrinterColumns": [
            {"name": name, "type": "string", "jsonPath": path} for name, path in columns.items()
        ],
    }
    return {
        "apiVersion": ROUTE_CRD.api_version,
        "kind": ROUTE_CRD.kind,
        "metadata": {"name": ROUTE_CRD.name, "labels": dict(MANAGED_BY)},
        "spec": {
            "group": ROUTE_CRD.name.partition(".")[2],
            "names": {"kind": "Route", "plural": "routes", "singular": "route"},
            "scope": "Namespaced",
            "versions": [version],
        },
    }


def _spec() -> Object:
    text = {"type": "string"}
    backend = _mapping(
        "name",
        kind=_choice("Service", "") | {"default": "Service"},
        name=text,
        weight={"type": "integer", "minimum": 0, "maximum": 256, "default": 100},
    )
    return _mapping(
        "to",
        host=text,
        subdomain=text,
        path=text | {"pattern": "^(/|$)"},
        to=backend,
        alternateBackends={"type": "array", "items": backend},
        port=_mapping("targetPort", targetPort={"x-kubernetes-int-or-string": True}),
        wildcardPolicy=_choice("None", "Subdomain", "") | {"default": "None"},
        tls=_mapping(
            "termination",
            termination=_choice("edge", "passthrough", "reencrypt"),
            insecureEdgeTerminationPolicy=_choice("Allow", "None", "Redirect", ""),
            certificate=text,
            key=text,
            caCertificate=text,
            destinationCACertificate=text,
        ),
    )


def _choice(*values: str) -> Object:
    return {"type": "string", "enum": list(values)}


def _mapping(*required: str, **properties: Object) -> Object:
    schema: Object = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    if properties:
        schema |= {"properties": properties, "required": list(required)}
    return schema
