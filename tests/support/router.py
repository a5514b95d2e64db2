"""Builders that the router's tests share."""

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.trimtab.k8s.plugins.module_utils._router.options import (
    OPTIONS,
    parse_router,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._router.workload import build_workload

IMAGE = "example.test/router:4.20"
OLD_IMAGE = "example.test/router:v3.11.0"
ENV_KEY = "spec.template.spec.containers[0].env"


def router(**options):
    checked = ArgumentSpecValidator(OPTIONS).validate({"image": IMAGE, **options})
    assert not checked.error_messages
    return parse_router(checked.validated_parameters)


def workload(**options):
    return build_workload(router(**options), replicas=options.get("replicas", 1))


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
