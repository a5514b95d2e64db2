"""The modules that an operator's roles call, given the environment that the runner provides."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.collection import fails, succeeds
from support.collection_objects import config_map, crd, meanwhile, widget
from support.waiting import eventually


def reconciling(obj):
    identity = {
        key: obj["metadata"].get(key, "") for key in ("name", "namespace", "uid", "generation")
    }
    resource = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **identity}
    return {"TRIMTAB_RESOURCE": json.dumps(resource)}


@pytest.fixture
def thing(cluster, namespace, group):
    cluster.apply(crd(group))
    return cluster.apply(widget(group, "thing", namespace))


def test_status_merges_and_keeps_the_conditions_of_others(cluster, thing):
    theirs = {"type": "Running", "status": "True"}
    start = {"conditions": [theirs], "nodes": ["a", "b"], "old": 1, "deep": {"x": 1}}
    cluster.patch(thing, {"status": start}, subresource="status")
    options = {
        "env": reconciling(thing),
        "status": {"nodes": ["a"], "old": None, "deep": {"y": 2}},
        "conditions": [{"type": "Ready", "status": True, "reason": "Serving"}],
    }
    assert succeeds("status", cluster, check_mode=True, **options)["changed"]
    assert cluster.refresh(thing)["status"] == start

    status = succeeds("status", cluster, **options)["status"]
    assert status == cluster.refresh(thing)["status"]
    kept, ready = status.pop("conditions")
    assert status == {"nodes": ["a"], "deep": {"x": 1, "y": 2}}
    assert (kept, ready["status"], ready["observedGeneration"]) == (theirs, "True", 1)
    assert not succeeds("status", cluster, **options)["changed"]

    options = {"env": reconciling(thing), "replace": True, "remove_conditions": ["Ready"]}
    replaced = succeeds("status", cluster, status={"only": 1, "conditions": []}, **options)
    assert replaced["status"] == {"only": 1, "conditions": [theirs]}


def test_status_loses_nothing_to_a_writer_at_the_same_moment(cluster, thing):
    cluster.patch(thing, {"status": {"conditions": []}}, subresource="status")
    numbers = iter(range(301))  # without an end, it could starve the module on a busy machine
    rivals = itertools.islice(numbers, 300)

    def append():
        for number in itertools.islice(rivals, 5):
            value = {"type": f"Theirs{number}", "status": "True"}
            patch = [{"op": "add", "path": "/status/conditions/-", "value": value}]
            cluster.patch(thing, patch, "json", "status")

    with meanwhile(append):
        for number in range(15):
            condition = {"type": f"Ours{number}", "status": "False"}
            succeeds("status", cluster, env=reconciling(thing), conditions=[condition])
    assert len(cluster.refresh(thing)["status"]["conditions"]) == 15 + next(numbers)


def test_fields_that_the_crd_prunes_are_no_change(cluster, namespace, group):
    text = {"type": "string"}
    items = {"type": "object", "properties": dict.fromkeys(("type", "status"), text)}
    cluster.apply(crd(group, status={"conditions": {"type": "array", "items": items}}))
    env = reconciling(cluster.apply(widget(group, "thing", namespace)))
    options = {"env": env, "status": {"typo": 1}, "conditions": [{"type": "Ready", "status": True}]}
    assert succeeds("status", cluster, **options)["changed"]
    again = succeeds("status", cluster, **options)
    assert not again["changed"]
    assert again["warnings"] == ['The API server warns: unknown field "status.typo"']


def test_status_refuses_the_wrong_subject(cluster, namespace, thing):
    env = reconciling(thing)
    assert "kind and name are needed" in fails("status", cluster, status={"a": 1})["msg"]
    cluster.apply(config_map("thing", namespace))
    assert "no status subresource" in fails("status", cluster, env=env, kind="ConfigMap")["msg"]
    cluster.delete(thing)
    assert "does not exist" in fails("status", cluster, env=env, status={"a": 1})["msg"]
    cluster.apply({**thing, "metadata": {"name": "thing", "namespace": namespace}})
    assert "created again" in fails("status", cluster, env=env, status={"a": 1})["msg"]


def events_about(cluster, obj, namespace):
    events = cluster.list("v1", "Event", namespace)
    return [e for e in events if e["involvedObject"].get("uid") == obj["metadata"]["uid"]]


@pytest.mark.parametrize("scope", ["Namespaced", "Cluster"])
def test_an_event_lands_beside_its_resource_and_repeats_are_counted(
    cluster, namespace, group, scope
):
    cluster.apply(crd(group, scope=scope))
    home = namespace if scope == "Namespaced" else None
    thing = cluster.apply(widget(group, "thing", home))
    options = {"env": reconciling(thing), "reason": "Skipped", "msg": "{{ text }}"}
    for check_mode in (True, False, False, True):
        assert succeeds("event", cluster, check_mode=check_mode, **options)["changed"]
    (event,) = events_about(cluster, thing, home or "default")
    assert (event["count"], event["message"]) == (2, "{{ text }}")


def test_an_event_needs_only_the_right_to_create(cluster, namespace, thing, tmp_path):
    account = cluster.new_account(namespace)
    cluster.grant(
        account, [{"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}], namespace
    )
    kubeconfig = cluster.kubeconfig_for(account, tmp_path / "kubeconfig")
    options = {"env": reconciling(thing), "reason": "A", "msg": "b", "kubeconfig": kubeconfig}
    for _ in range(2):
        eventually(lambda: succeeds("event", **options))
    assert len(events_about(cluster, thing, namespace)) == 2


@pytest.fixture
def metrics(closed_port):
    """The runner's side of the contract: the environment, and the requests received."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append((self.headers["Authorization"], body))
            self.send_response(400 if body["name"] == "taken" else 200)
            self.end_headers()
            self.wfile.write(b"it is a counter")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/metrics"
        unusable = f"http://127.0.0.1:{closed_port}"
        yield (
            {
                "TRIMTAB_METRICS_URL": url,
                "TRIMTAB_METRICS_TOKEN": "t",
                "http_proxy": unusable,
                "no_proxy": "",
            },
            received,
        )
        server.shutdown()


@pytest.mark.core
def test_metric(metrics):
    env, received = metrics
    options = {"description": "Help", "gauge": {"set": 0}}
    assert succeeds("metric", name="orders", env=env, **options)["changed"]
    ((authorization, body),) = received
    assert authorization == "Bearer t"
    assert (body["gauge"]["set"], body["gauge"]["add"], body["counter"]) == (0, None, None)

    assert succeeds("metric", name="orders", env=env, check_mode=True, **options)["changed"]
    assert "not a metric's name" in fails("metric", name="a-b", env=env, **options)["msg"]
    assert "exactly one" in fails("metric", name="a", env=env, counter={}, **options)["msg"]
    twice = fails("metric", name="a", description="b", gauge={"set": 0, "add": 1}, env=env)
    assert "one operation" in twice["msg"]
    assert len(received) == 1

    assert succeeds("metric", name="a", description="b", counter={}, env=env)["changed"]
    assert "it is a counter" in fails("metric", name="taken", env=env, **options)["msg"]
    assert "outside an operator's run" in succeeds("metric", name="a", **options)["warnings"][0]
