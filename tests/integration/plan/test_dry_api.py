"""The dry API gives the answers that the real one then gives, and leaves the cluster as it was."""

import json
import os
import random
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import without_bookkeeping
from support.cluster import PATCH_TYPES, unique
from support.operator import config_map, crd, deployment, pod_spec
from support.waiting import eventually
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.route import Call
from trimtab.model.objects import GVK
from trimtab.run.messages import ApiAccess
from trimtab.run.proxy.dry.client import DryClient
from trimtab.run.proxy.protobuf import _encode

TYPES = PATCH_TYPES | {"apply": "application/apply-patch+yaml"}
PROTOBUF = "application/vnd.kubernetes.protobuf"
TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
METADATA = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
STORED = [
    *(("v1", kind) for kind in ("ConfigMap", "Secret", "Service", "Pod", "ServiceAccount")),
    *(("apps/v1", "Deployment"), ("batch/v1", "Job")),
]


def call(method, path, body=None, type="application/json", accept="application/json", **query):
    headers = {"Accept": accept, "Content-Type": TYPES.get(type, type), "User-Agent": "role"}
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    return Call(method, f"{path}?{urlencode(query)}" if query else path, headers=headers, body=data)


def apply(path, body, manager="role", **query):
    return call("PATCH", path, body, "apply", fieldManager=manager, **query)


def protobuf(kind, message):
    header = _encode(1, _encode(1, "v1") + _encode(2, kind))
    return b"k8s\0" + header + _encode(2, message)


def protobuf_map(name, value):
    entry = _encode(1, "key") + _encode(2, value)
    return protobuf("ConfigMap", _encode(1, _encode(1, name)) + _encode(2, entry))


async def send(client, request):
    async with client.exchange(request) as response:
        return response.status, json.loads(await response.read())


def gist(status, document):
    """Leave out what no two runs share: times, versions, UIDs and allocated addresses."""
    if status >= 300:
        return status, document["reason"]
    if "rows" in document:
        return [row["object"]["metadata"]["name"] for row in document["rows"]]
    if "items" in document:
        items = [gist(200, {**each, "kind": "", "apiVersion": ""}) for each in document["items"]]
        return document["kind"], items, bool(document["metadata"].get("continue"))
    if document["kind"] in ("Status", "Job"):
        return status
    content = without_bookkeeping(document)
    content["metadata"]["deletionTimestamp"] = "deletionTimestamp" in content["metadata"]
    content["metadata"].pop("deletionGracePeriodSeconds", None)
    for key in ("clusterIP", "clusterIPs"):
        content.get("spec", {}).pop(key, None)
    return status, content


class Twins:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        self.core = f"/api/v1/namespaces/{namespace}"
        self.deployments = f"/apis/apps/v1/namespaces/{namespace}/deployments"
        self.clients = []

    async def dry(self, kubeconfig=None):
        credentials = await Credentials.load(
            {"KUBECONFIG": str(kubeconfig or self.cluster.kubeconfig)}
        )
        self.real = Client(credentials)
        order = SimpleNamespace(
            api=ApiAccess(credentials.access, 0),
            settings=SimpleNamespace(api_server=()),
            owner=SimpleNamespace(key=SimpleNamespace(namespace=self.namespace)),
        )
        self.clients += [self.real, dry := DryClient(order, None, lambda *_: None)]
        return dry

    def stored(self):
        found = [obj for kind in STORED for obj in self.cluster.list(*kind, self.namespace)]
        return {
            obj["metadata"]["uid"]: (
                without_bookkeeping(obj),
                obj["metadata"].get("deletionTimestamp"),
            )
            for obj in found
            if obj["metadata"]["name"] not in ("default", "kube-root-ca.crt")
            and not obj["metadata"].get("generateName")
        }

    async def compare(self, *requests, kubeconfig=None):
        dry, before = await self.dry(kubeconfig), self.stored()
        planned = [gist(*await send(dry, request)) for request in requests]
        assert self.stored() == before
        for request, foreseen in zip(requests, planned, strict=True):
            assert foreseen == gist(*await send(self.real, request)), request
        return dry


@pytest.fixture
async def twins(cluster, namespace):
    yield (twins := Twins(cluster, namespace))
    for client in twins.clients:
        await client.close()


@pytest.mark.parametrize("is_live", [True, False])
async def test_every_further_write_builds_on_the_last(twins, cluster, is_live):
    maps, first = f"{twins.core}/configmaps", config_map("one", {"a": "1"})
    one = f"{maps}/one"
    if is_live:
        cluster.apply(first, twins.namespace)
    await twins.compare(
        call("POST", maps, first),
        call("PATCH", one, {"data": {"b": "2"}}, "merge"),
        call("PATCH", one, {"data": {"a": None, "c": "3"}}, "strategic"),
        call("PATCH", one, [{"op": "move", "from": "/data/b", "path": "/data/d"}], "json"),
        call("PATCH", one, [{"op": "test", "path": "/data/d", "value": "no"}], "json"),
        call("PATCH", one, {"data": {"not valid": "4"}}, "merge"),
        call("PATCH", one, {"data": {"own": "dry"}}, "merge", dryRun="All"),
        call("PATCH", one, {"metadata": {"resourceVersion": "7"}}, "merge"),
        apply(one, config_map("one", {"c": "other"})),
        apply(one, config_map("one", {"c": "other", "e": "5"}), force="true"),
        apply(one, config_map("one", {"e": "6"})),
        call("PUT", one, config_map("one", {"f": "7"}, finalizers=["example.com/hold"])),
        call("POST", maps, first),
        call("DELETE", one),
        call("GET", one),
        call("PATCH", one, {"metadata": {"finalizers": None}}, "merge"),
        call("GET", one),
        call("PATCH", one, {"data": {"b": "2"}}, "merge"),
        call("POST", maps, protobuf_map("one", "anew"), PROTOBUF),
        call("PUT", one, protobuf_map("one", "again"), PROTOBUF),
        call("DELETE", one, {"dryRun": ["All"]}),
        call("DELETE", one, protobuf("DeleteOptions", _encode(5, "All")), PROTOBUF),
        call("DELETE", one, {"preconditions": {"uid": "another"}}),
        call("GET", one),
        call("DELETE", one, {"propagationPolicy": "Background"}, dryRun="All"),  # the body wins
        apply(one, config_map("one", {"g": "8"})),
        call("GET", one),
    )


async def test_lists_in_every_form(twins, cluster):
    maps = f"{twins.core}/configmaps"
    for name in "bdf":
        cluster.apply(config_map(name, labels={"set": "x", "all": ""}), twins.namespace)
    dry = await twins.compare(
        *(call("POST", maps, config_map(name, labels={"set": "x", "all": ""})) for name in "ae"),
        call("PATCH", f"{maps}/d", {"metadata": {"labels": {"set": "y"}}}, "merge"),
        call("DELETE", f"{maps}/f", protobuf("DeleteOptions", _encode(4, "Background")), PROTOBUF),
        call("GET", maps, labelSelector="set=x"),
        call("GET", maps, labelSelector="set in (y,z)"),
        call("GET", maps, labelSelector="all", fieldSelector="metadata.name!=a"),
        call("GET", maps, fieldSelector="no.such=field"),
        call("GET", maps, labelSelector="all", limit=2),
        call("GET", maps, labelSelector="all", accept=TABLE),
        call("GET", f"{maps}/a", accept=TABLE),
        call("GET", maps, labelSelector="all", accept=METADATA),
        call(
            "GET",
            "/api/v1/configmaps",
            fieldSelector=f"metadata.namespace={twins.namespace}",
            labelSelector="all",
        ),
        call("DELETE", maps, {}, labelSelector="set=x"),
        call("GET", maps, labelSelector="all"),
    )
    for name in "xyz":
        await dry.request("POST", maps, config_map(name, labels={"all": ""}))
    names, query = [], {"limit": "3", "labelSelector": "all"}
    while query.get("continue") != "":
        page = await dry.get(maps, **query)
        names.append([each["metadata"]["name"] for each in page["items"]])
        query["continue"] = page["metadata"].get("continue", "")
    assert names == [["d", "x", "y"], ["z"]]


async def test_a_watch_sees_the_plan_and_the_rest_of_the_cluster(twins, cluster):
    dry, maps = await twins.dry(), f"{twins.core}/configmaps"
    changed = cluster.apply(config_map("changed", labels={"a": "b"}), twins.namespace)
    await dry.request("PATCH", f"{maps}/changed", {"data": {"by": "plan"}})
    version = (await dry.get(maps))["metadata"]["resourceVersion"]
    for start, seen in ({"resourceVersion": version}, []), ({}, [("ADDED", "changed", "plan")]):
        name = unique("new")
        async with dry.exchange(call("GET", maps, watch=1, labelSelector="a", **start)) as response:
            await dry.request("POST", maps, config_map(name, {"by": "plan"}, labels={"a": "b"}))
            await dry.request("DELETE", f"{maps}/{name}")
            cluster.patch(changed, {"data": {"by": name}})
            last = cluster.apply(
                config_map("last", {"by": "life"}, labels={"a": "b"}), twins.namespace
            )
            events = []
            async for line in response.content.iter_any():
                obj = (event := json.loads(line))["object"]
                events.append((event["type"], obj["metadata"]["name"], obj["data"]["by"]))
                if events[-1][1] == "last":
                    break
        cluster.delete(last)
        expected = [("ADDED", name, "plan"), ("DELETED", name, "plan"), ("ADDED", "last", "life")]
        assert events == seen + expected


def random_workload(chance, name):
    def some(names):
        return chance.sample(names, chance.randint(1, len(names)))

    obj = deployment(name, replicas=0)
    obj["metadata"]["labels"] = {key: chance.choice("12") for key in some("abc")}
    obj["spec"]["template"]["spec"]["containers"] = [
        {
            "name": container,
            "image": chance.choice(["one", "two"]),
            chance.choice(["args", "command"]): some("xy"),
            "env": [{"name": key, "value": chance.choice("12")} for key in some("ABCD")],
            "ports": [{"containerPort": port} for port in some([80, 81])],
        }
        for container in some(["main", "side"])
    ]
    if chance.random() < 0.3:
        obj["spec"]["template"]["spec"]["nodeSelector"] = {chance.choice("ab"): "1"}
    return obj


def random_write(chance, path, name):
    obj = random_workload(chance, name)
    containers = obj["spec"]["template"]["spec"]["containers"]
    match chance.choice(["apply"] * 4 + ["strategic", "directives", "merge", "put", "delete"]):
        case "apply":
            return apply(
                path, obj, chance.choice("mn"), force=chance.choice(["true", "true", "false"])
            )
        case "directives":
            containers[0]["env"][0] = {"name": containers[0]["env"][0]["name"], "$patch": "delete"}
            containers[0]["$setElementOrder/ports"] = containers[0]["ports"]
            patch = call("PATCH", path, obj, "strategic")
            return (
                patch
                if containers[0]["name"] == "main" and len(containers) == 1
                else call("GET", path)
            )
        case "put":
            return call("PUT", path, obj)
        case "delete":
            return call("DELETE", path)
        case type:
            return call("PATCH", path, obj, type)


async def test_random_writes_to_a_workload(twins, cluster):
    requests = []
    for seed in range(int(os.environ.get("TRIMTAB_TEST_PLANS", "12"))):
        chance, name = random.Random(seed), f"web-{seed}"
        if seed % 2:
            cluster.apply(random_workload(chance, name), twins.namespace, manager="m")
        requests += [random_write(chance, f"{twins.deployments}/{name}", name) for _ in range(8)]
    await twins.compare(*requests)


async def test_subresources_and_what_the_server_allocates(twins, cluster):
    cluster.apply(deployment("live", 0), twins.namespace)
    eventually(lambda: cluster.get("v1", "ServiceAccount", "default", twins.namespace))
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": pod_spec()}
    cluster.apply(pod, twins.namespace)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "pod"}}
    service = {"metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}}
    job = {
        "metadata": {"name": "job"},
        "spec": {"template": {"spec": pod_spec(restartPolicy="Never")}},
    }
    jobs, label = (
        f"/apis/batch/v1/namespaces/{twins.namespace}/jobs",
        {"metadata": {"labels": {"a": "b"}}},
    )
    await twins.compare(
        call("POST", twins.deployments, deployment("new", 0)),
        *(
            request
            for path in (f"{twins.deployments}/live", f"{twins.deployments}/new")
            for request in (
                call("PATCH", f"{path}/scale", {"spec": {"replicas": 2}}, "merge"),
                call("GET", f"{path}/scale"),
                call("PATCH", path, {"spec": {"selector": {"matchLabels": {"a": "b"}}}}, "merge"),
                call(
                    "PATCH",
                    f"{path}/status",
                    {"status": {"collisionCount": 3}, "spec": {"paused": True}},
                    "merge",
                ),
                call("GET", path),
            )
        ),
        call("POST", f"{twins.core}/services", service),
        call("PATCH", f"{twins.core}/services/web", {"spec": {"selector": {"a": "b"}}}, "merge"),
        call("POST", jobs, job),
        call("PATCH", f"{jobs}/job", label, "merge"),
        call("POST", f"{twins.core}/pods/pod/eviction", eviction | {"deleteOptions": {}}),
    )


async def test_a_namespace_and_a_crd_of_the_same_run(twins, cluster):
    home, group = unique("planned"), f"{unique('g')}.example.com"
    spec = {"type": "object", "properties": {"size": {"type": "integer", "default": 1}}}
    definition = crd(group, "Cog", schema={"type": "object", "properties": {"spec": spec}})
    cogs, maps = f"/apis/{group}/v1/namespaces/{home}/cogs", f"/api/v1/namespaces/{home}/configmaps"
    cog = {
        "apiVersion": f"{group}/v1",
        "kind": "Cog",
        "metadata": {"name": "a"},
        "spec": {"odd": 1},
    }
    cluster.apply(config_map("same", {"from": "elsewhere"}), twins.namespace)
    prepare = [
        call("POST", "/api/v1/namespaces", {"metadata": {"name": home}}),
        call("POST", CRDS, definition),
    ]
    use = [
        call("POST", maps, config_map("same", {"a": "1"})),
        apply(f"{maps}/other", config_map("other", {"a": "1"})),
        call("PATCH", f"{maps}/same", {"data": {"b": "2"}}, "merge"),
        call("GET", maps, fieldSelector="metadata.name!=kube-root-ca.crt"),
        call("POST", cogs, cog),
        call("PATCH", f"{cogs}/a", {"spec": {"size": "big"}}, "merge"),
        call("PATCH", f"{cogs}/a", {"spec": {"size": 2}}, "strategic"),
        apply(f"{cogs}/a", cog | {"spec": {"size": 3}}),
        apply(f"{cogs}/a", cog | {"spec": {"size": 3}}, force="true"),
        call("GET", cogs),
    ]
    dry = await twins.dry()
    planned = [gist(*await send(dry, request)) for request in [*prepare, *use]][2:]
    assert group in [each["name"] for each in (await dry.get("/apis"))["groups"]]
    assert not cluster.get("v1", "Namespace", home)
    assert not await twins.real.find(f"{CRDS}/cogs.{group}")
    await send(twins.real, prepare[0])
    cluster.apply(definition)
    assert planned == [gist(*await send(twins.real, request)) for request in use]

    dry = await twins.dry()
    spec["properties"]["odd"] = {"type": "integer"}
    await dry.request("PATCH", f"{CRDS}/cogs.{group}", definition)
    assert (await dry.request("PATCH", f"{cogs}/a", cog))["spec"] == {"size": 3, "odd": 1}
    await dry.request("DELETE", f"/api/v1/namespaces/{home}")
    await dry.request("DELETE", f"{CRDS}/cogs.{group}")
    assert not (await dry.get(maps))["items"]
    assert not cluster.get("v1", "Namespace", home)["metadata"].get("deletionTimestamp")
    assert (await twins.real.get(f"{cogs}/a"))["spec"] == {"size": 3}
    assert not (await twins.real.get(f"{CRDS}/cogs.{group}"))["metadata"].get("deletionTimestamp")


async def test_it_needs_the_rights_of_the_run_and_no_more(twins, cluster, tmp_path):
    account, rbac = cluster.new_account(twins.namespace), "rbac.authorization.k8s.io"
    group = f"{unique('g')}.example.com"
    cluster.apply(crd(group, "Cog"))
    eventually(lambda: cluster.request("GET", f"/openapi/v3/apis/{group}/v1"))
    kinds = ["configmaps", "roles", "rolebindings", "cogs"]
    rules = [{"apiGroups": ["", rbac, group], "resources": kinds, "verbs": ["get", "create"]}]
    cluster.grant(account, rules, twins.namespace)
    kubeconfig = cluster.kubeconfig_for(account, tmp_path / "kubeconfig")
    user = f"system:serviceaccount:{twins.namespace}:{account['metadata']['name']}"
    eventually(
        lambda: cluster.kubectl(
            "auth", "can-i", "get", "configmaps", "-n", twins.namespace, "--as", user
        )
    )
    roles = f"/apis/{rbac}/v1/namespaces/{twins.namespace}"
    binding = {
        "metadata": {"name": "b"},
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "r"},
    }
    cog = {"apiVersion": f"{group}/v1", "kind": "Cog", "metadata": {"name": "a"}}
    dry = await twins.compare(
        call("POST", f"{roles}/roles", {"metadata": {"name": "r"}, "rules": rules}),
        call("POST", f"{roles}/rolebindings", binding),
        call("POST", f"/apis/{group}/v1/namespaces/{twins.namespace}/cogs", cog),
        call("POST", f"{twins.core}/configmaps", config_map("one")),
        call("PATCH", f"{twins.core}/configmaps/one", {"data": {"a": "b"}}, "merge"),
        call("DELETE", f"{twins.core}/configmaps/one"),
        kubeconfig=kubeconfig,
    )
    assert [doubt.split("cannot ")[1].split()[0] for doubt in dry.store.doubts] == [
        "patch",
        "delete",
    ]


async def test_what_has_no_dry_run_is_never_sent(twins, cluster):
    dry, pod = await twins.dry(), f"{twins.core}/pods/any"
    requests = [
        *(call(method, f"{pod}/proxy/reset") for method in ("GET", "POST", "DELETE")),
        *(
            call("POST", f"{pod}/{name}", {})
            for name in ("exec", "attach", "portforward", "binding")
        ),
        call("GET", f"{pod}/exec"),
        call("PUT", f"{twins.core}/finalize", {}),
        call("POST", f"{twins.core}/bindings", {}),
        call("PUT", "/debug/flags/v", b"4"),
    ]
    assert {(await send(dry, request))[0] for request in requests} == {403}
    assert len(dry.store.doubts) == len(requests)
    account = cluster.path_of(cluster.new_account(twins.namespace))
    token = (await dry.request("POST", f"{account}/token", {"spec": {}}))["status"]["token"]
    assert "." not in token
    assert [method for _, method, _ in dry.responses.elements() if method != "GET"] == [
        "POST"
    ]  # a review


async def test_a_kind_that_may_ignore_a_dry_run_gets_no_write(twins, cluster):
    group = f"{unique('g')}.example.com"
    cluster.apply(crd(group, "Cog"))
    cog = {"apiVersion": f"{group}/v1", "kind": "Cog", "spec": {"size": 1}}
    one = cluster.path_of(cluster.apply(cog | {"metadata": {"name": "one"}}, twins.namespace))
    dry, cogs = await twins.dry(), one.removesuffix("/one")
    dry.store.server._honours[f"{group}/v1"] = False  # the sandbox cannot route to an extension
    await dry.request("PATCH", one, {"spec": {"size": 1}})
    assert not dry.store.doubts
    await dry.request("PATCH", one, {"spec": {"size": 2}})
    assert (await dry.get(one))["spec"] == {"size": 2}
    await dry.request("POST", cogs, cog | {"metadata": {"name": "two"}})
    await dry.request("DELETE", one)
    await dry.request("DELETE", cogs)
    assert len(dry.store.doubts) == 2
    sent = [method for _, method, _ in dry.responses.elements() if method != "GET"]
    assert set(sent) == {"POST"}  # the reviews of its rights


@pytest.mark.slow
async def test_an_aggregated_api_is_recognised_with_any_rights(other_cluster, tmp_path):
    cluster, kind = other_cluster, GVK("cogs.example.com", "v1", "Cog")
    twins = Twins(cluster, cluster.new_namespace())
    spec = {"group": kind.group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"name": "cogs", "namespace": twins.namespace}
    header = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    registered = cluster.apply(header | {"metadata": {"name": f"v1.{kind.group}"}, "spec": spec})
    nobody = cluster.kubeconfig_for(cluster.new_account(twins.namespace), tmp_path / "kubeconfig")
    try:
        for kubeconfig in (None, nobody):
            assert not await (await twins.dry(kubeconfig)).store.server.honours_dry_runs(kind)
    finally:
        cluster.delete(registered)
        for client in twins.clients:
            await client.close()
