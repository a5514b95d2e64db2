"""What `trimtab check` says of a status schema is what a real API server then does."""

from datetime import UTC, datetime

import pytest
import yaml

from support.cluster import Refused, unique
from support.operator import ANYTHING, crd
from support.scaffold import Scaffold
from trimtab.controller.status import conditions

pytestmark = pytest.mark.usefixtures("kustomize")

TEXT = {"type": "string"}
FIELDS = dict.fromkeys(["type", "status", "reason", "message", "lastTransitionTime"], TEXT)


def status(items, **more):
    listing = {"type": "array", "items": {"type": "object", **items}, **more}
    return ANYTHING | {"properties": {"conditions": listing}}


SCHEMAS = {
    "open": (ANYTHING, None),
    "open items": (status(ANYTHING), None),
    "open list": (status({}, **{"x-kubernetes-preserve-unknown-fields": True}), None),
    "closed": ({"type": "object"}, "prunes status.conditions, so"),
    "listed fields": (status({"properties": FIELDS}), "prunes status.conditions[].ansibleResult"),
    "required": (status(ANYTHING | {"required": ["severity"]}), "refuses"),
    "enum": (status(ANYTHING | {"properties": {"type": TEXT | {"enum": ["Ready"]}}}), "refuses"),
    "type": (status(ANYTHING | {"properties": {"status": {"type": "boolean"}}}), "refuses"),
}


@pytest.mark.parametrize(("schema", "words"), SCHEMAS.values(), ids=SCHEMAS)
def test_the_server_agrees(cluster, namespace, tmp_path, schema, words):
    group = f"{unique('g')}.example.com"
    definition = crd(group, "Site", schema={"type": "object", "properties": {"status": schema}})
    scaffold = Scaffold(tmp_path, group=group)
    scaffold.write("config/crd.yaml", yaml.safe_dump(definition))
    said = [each.message for each in scaffold.findings() if each.check == "crd"]
    assert [words in message for message in said] == ([True] if words else []), said

    cluster.apply(definition)
    site = {"apiVersion": f"{group}/v1", "kind": "Site", "metadata": {"name": "a"}}
    site = cluster.apply(site, namespace)
    wanted = conditions.succeeded({"ok": 1}, standard=True)
    written = {"conditions": conditions.merge(site, wanted, 1, datetime.now(UTC))}
    try:
        stored = cluster.patch(site, {"status": written}, subresource="status").get("status")
        outcome = None if stored == written else "prunes"
    except Refused as refusal:
        assert refusal.status == 422
        outcome = "refuses"
    assert outcome == (words and words.split()[0])
