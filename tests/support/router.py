"""Builders that the router's tests share."""

from datetime import UTC, datetime, timedelta

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ansible_collections.trimtab.k8s.plugins.module_utils._router.options import (
    OPTIONS,
    parse_router,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._router.workload import build_workload

IMAGE = "example.test/router:4.20"
OLD_IMAGE = "example.test/router:v3.11.0"
ENV_KEY = "spec.template.spec.containers[0].env"


def router(**options):
    checked = ArgumentSpecValidator(OPTIONS).validate(
        {name: value for name, value in {"image": IMAGE, **options}.items() if value is not None}
    )
    assert not checked.error_messages
    return parse_router(checked.validated_parameters)


def workload(**options):
    return build_workload(router(**options), replicas=options.get("replicas", 1))


def traefik(**options):
    return workload(**{"type": "traefik", "image": None, **options})


def certificate(name="site", bits=2048):
    """A value for the option `certificate`."""
    key, now = rsa.generate_private_key(65537, bits), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    life = now - timedelta(days=1), now + timedelta(days=90)
    signed = x509.CertificateBuilder(subject, subject, key.public_key(), 1, *life)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return {
        "cert": signed.sign(key, hashes.SHA256()).public_bytes(pem).decode(),
        "key": key.private_bytes(pem, form, serialization.NoEncryption()).decode(),
    }


def gateway_crds():
    """The kinds of Gateway API that Traefik lists, with no schema and so no defaults."""
    group = "gateway.networking.k8s.io"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    return [
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": f"{plural}.{group}",
                "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
            },
            "spec": {
                "group": group,
                "names": {"kind": kind, "plural": plural},
                "scope": "Cluster" if kind == "GatewayClass" else "Namespaced",
                "versions": [version | {"name": "v1beta1" if kind == "ReferenceGrant" else "v1"}],
            },
        }
        for kind, plural in {
            "BackendTLSPolicy": "backendtlspolicies",
            "GRPCRoute": "grpcroutes",
            "Gateway": "gateways",
            "GatewayClass": "gatewayclasses",
            "HTTPRoute": "httproutes",
            "ReferenceGrant": "referencegrants",
            "TLSRoute": "tlsroutes",
        }.items()
    ]


def put(key, value):
    return {"action": "put", "key": key, "value": value}


def set_variable(name, value):
    return {"action": "append", "key": ENV_KEY, "value": {"name": name, "value": value}}


def node(name, taints=(), cordoned=False, **labels):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": list(taints), "unschedulable": cordoned},
    }
