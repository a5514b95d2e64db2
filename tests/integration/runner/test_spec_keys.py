"""Which keys of a spec keep their spelling, by the schema that a real server publishes."""

import asyncio
import json

import pytest

from support.operator import ANYTHING, crd
from support.waiting import eventually
from trimtab.kube import schemas
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.errors import KubeError
from trimtab.model.objects import GVK

SHOW = """
- copy: {dest: "{{ out }}", content: "{{ [settings, ansible_image_tag] | to_json }}"}
- {debug: {msg: "{{ environment | default('dev') }}"}, when: reads is defined}
"""
MAP = {"type": "object", "additionalProperties": {"type": "string"}}


def schema_with(settings):
    spec = ANYTHING | {"properties": {"settings": settings}}
    return ANYTHING | {"properties": {"spec": spec}}


def test_a_new_crd_and_a_changed_one_under_an_operators_own_rights(cluster, project):
    project.watch(SHOW, definition=None)
    account = cluster.new_account(project.namespace)
    cluster.grant(account, [{"apiGroups": [project.group], "resources": ["*"], "verbs": ["*"]}])
    operator = project.start(kubeconfig=cluster.kubeconfig_for(account, project.directory / "kc"))
    operator.wait_for("Started")

    cluster.apply(crd(project.group, "Thing", schema=schema_with(MAP)))
    out, settings = project.directory / "out", {"maxSize": "1", "LOG_LEVEL": "debug"}
    spec = {"out": str(out), "settings": settings, "ansibleImageTag": "v2", "environment": "live"}
    thing = project.create(spec)
    operator.wait_success(thing)
    assert json.loads(out.read_text()) == [settings, "v2"]

    cluster.apply(crd(project.group, "Thing", schema=schema_with(ANYTHING)))
    published = f"/openapi/v3/apis/{project.group}/v1"

    def is_published():
        known = cluster.request("GET", published)["components"]["schemas"]
        return "additionalProperties" not in str([known[k] for k in known if k.endswith(".Thing")])

    eventually(is_published)
    project.edit(thing, reads=True)
    assert "spec.environment cannot be read" in operator.wait_runs(thing, 2)["error"]
    assert json.loads(out.read_text()) == [{"max_size": "1", "LOG_LEVEL": "debug"}, "v2"]


def test_a_shape_is_the_servers_or_the_last_one_or_an_error(cluster, project, monkeypatch):
    deployment, relay = GVK("apps", "v1", "Deployment"), project.relay()

    async def scenario(client):
        reader = schemas.Schemas(client)
        shape = await reader.shape(deployment)
        template = shape.at("spec").at("template")
        assert template.at("metadata").at("labels").is_entry("myKey")
        assert template.at("spec").at("containers").items.at("resources").at("limits").entries
        assert not template.at("spec").is_entry("nodeName")
        assert (await reader.shape(GVK("", "v1", "Service"))).at("spec").at("selector").entries
        assert await reader.shape(deployment) is shape  # not sent again

        late = asyncio.create_task(reader.shape(GVK(project.group, "v1", "Late")))
        await asyncio.to_thread(cluster.apply, crd(project.group, "Late", schema=schema_with(MAP)))
        assert (await late).at("spec").at("settings").entries
        monkeypatch.setattr(schemas, "_PAUSES", (0,))
        with pytest.raises(KubeError, match="has not published"):
            await reader.shape(GVK(project.group, "v1", "Never"))

        relay.refuse()
        assert await reader.shape(deployment) is shape
        with pytest.raises(KubeError, match="cannot reach"):
            await reader.shape(GVK("batch", "v1", "Job"))

    async def connected():
        client = Client(await Credentials.load({"KUBECONFIG": str(relay.kubeconfig)}))
        try:
            await scenario(client)
        finally:
            await client.close()

    monkeypatch.setattr(schemas, "_PAUSES", (0.25,) * 400)  # for a loaded machine
    asyncio.run(connected())
