# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The Route kind, for clusters that lack OpenShift's own.

The schema checks and defaults the fields on which the router depends, and keeps all others, so
that Routes written for a newer router lose nothing.
"""

from __future__ import annotations

from ..._rules.objects import Object, Ref
from ..model import MANAGED_BY

ROUTE_API = "route.openshift.io/v1"
ROUTE_CRD = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "routes.route.openshift.io")
_GUARDED_HEADERS = ["cookie", "proxy", "set-cookie", "strict-transport-security"]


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
    spec = _mapping(
        "to",
        host=text,
        subdomain=text,
        path=text | {"pattern": "^(/|$)"},
        to=backend,
        alternateBackends={"type": "array", "items": backend},
        port=_mapping("targetPort", targetPort={"x-kubernetes-int-or-string": True}),
        wildcardPolicy=_choice("None", "Subdomain", "") | {"default": "None"},
        httpHeaders=_mapping(actions=_mapping(request=_headers("req"), response=_headers("res"))),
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
    return spec | _rule(
        "!has(self.httpHeaders) || !has(self.tls) || self.tls.termination != 'passthrough'",
        "httpHeaders cannot be set on a passthrough Route",
    )


def _headers(side: str) -> Object:
    """HAProxy reads a value as a format string, and one that it cannot read stops every reload."""
    flags = r"\{[-+]?[QXE](,[-+]?[QXE])*\}"
    sample = rf"\[({side}\.hdr\([-0-9A-Za-z]+\)|ssl_c_der)(,(lower|base64))*\]"
    value = _text(16384, rf"^([^%\x00-\x1f\x7f]|%%|%({flags})?{sample})+$")
    action = _mapping("type", type=_choice("Set", "Delete"), set=_mapping("value", value=value))
    action |= _rule(
        "has(self.set) == (self.type == 'Set')", "set belongs to the type Set, and only to it"
    )
    name = _text(255, "^[-!#$%&'*+.^_`|~0-9A-Za-z]+$") | _rule(
        f"!(self.lowerAscii() in {_GUARDED_HEADERS})",
        f"these headers cannot be changed: {', '.join(_GUARDED_HEADERS)}",
    )
    return {
        "type": "array",
        "maxItems": 20,
        "items": _mapping("name", "action", name=name, action=action),
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    }


def _text(longest: int, pattern: str) -> Object:
    return {"type": "string", "minLength": 1, "maxLength": longest, "pattern": pattern}


def _rule(rule: str, message: str) -> Object:
    return {"x-kubernetes-validations": [{"rule": rule, "message": message}]}


def _choice(*values: str) -> Object:
    return {"type": "string", "enum": list(values)}


def _mapping(*required: str, **properties: Object) -> Object:
    schema: Object = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    if properties:
        schema["properties"] = properties
    if required:
        schema["required"] = list(required)
    return schema
