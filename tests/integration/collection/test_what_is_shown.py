"""Results, diffs, warnings and failures hold no secret, and stay usable."""

import json
from unittest import mock

from ansible_collections.trimtab.k8s.plugins.module_utils._kube.client import Client
from support.collection import actions, fails, succeeds
from support.collection_objects import config_map, crd, manifest, pod_template, widget

PASSWORD = 'CANARY"é\\<CANARY'


def secret(name, namespace, **values):
    return manifest("v1", "Secret", name, namespace, stringData=values)


def test_a_copy_of_a_secret_in_another_object(cluster, namespace):
    def run(password, **options):
        copy = config_map("postgres", namespace, a=json.dumps({"p": password}), user="app-1")
        values = {"a": password, "password": "postgres", "username": "app-1"}
        definition = [copy, secret("db", namespace, **values)]
        return succeeds("resources", cluster, definition=definition, diff=True, **options)

    results = [run(PASSWORD), run(f"new {PASSWORD[::-1]}"), run("other", state="absent")]
    assert "CANARY" not in json.dumps(results)
    assert "YRANAC" not in json.dumps(results)
    assert actions(results[1]) == {"ConfigMap/postgres": "updated", "Secret/db": "updated"}
    assert "user: app-1" in json.dumps(results[0]["diff"])
    found = cluster.apply(secret("db", namespace, password=PASSWORD))
    read = succeeds("info", cluster, kind="Secret", name="db", namespace=namespace)
    assert read["resources"][0]["data"] == found["data"]


def test_the_key_of_a_route(cluster, namespace, group):
    routes = crd(group)
    routes["metadata"]["name"] = f"routes.{group}"
    routes["spec"]["names"] = {"kind": "Route", "plural": "routes"}
    cluster.apply(routes)

    def run(key, **options):
        route = manifest(f"{group}/v1", "Route", "till", namespace, spec={"tls": {"key": key}})
        return succeeds("resources", cluster, definition=route, diff=True, **options)

    results = [run("CANARY-1"), run("CANARY-2"), run("", state="absent")]
    assert "CANARY" not in json.dumps(results)
    assert results[1]["objects"][0]["patch"] == [
        {"op": "replace", "path": "/spec/tls/key", "value": "*** (after)"}
    ]


def test_a_refusal_and_a_warning_that_quote_a_secret(cluster, namespace):
    labelled = config_map("a", namespace)
    labelled["metadata"]["labels"] = {"a": PASSWORD}
    ports = [{"port": 80}]
    warned = manifest("v1", "Service", "b", namespace, spec={"ports": ports})
    warned["spec"] |= {"externalIPs": ["2001:DB8::CAFE"]}  # It is told to use lower case.
    definition = [labelled, warned, secret("db", namespace, a=PASSWORD, b="2001:DB8::CAFE")]
    result = fails("resources", cluster, definition=definition)
    assert 'Invalid value: "********"' in result["msg"]
    assert "********" in result["warnings"][0]
    assert "CANARY" not in json.dumps(result)


def test_a_log_that_prints_secrets_which_the_task_did_not_write(cluster, namespace):
    for name in ("a", "b", "c"):
        cluster.apply(secret(name, namespace, value=f"CANARY-{name * 9}", host="db.shop.svc"))
    spec = pod_template(
        "app",
        {"restartPolicy": "Never", "volumes": [{"name": "a", "secret": {"secretName": "a"}}]},
        envFrom=[{"secretRef": {"name": "b"}}, {"secretRef": {"name": "absent"}}],
        env=[{"name": "C", "valueFrom": {"secretKeyRef": {"name": "c", "key": "value"}}}],
    )["spec"]
    pod = cluster.apply(manifest("v1", "Pod", "app", namespace, spec=spec))
    ended = {"terminated": {"exitCode": 1, "message": "bye CANARY-aaaaaaaaa"}}
    status = {"name": "main", "image": "a", "imageID": "", "ready": False, "restartCount": 0}
    failed = {"phase": "Failed", "containerStatuses": [status | {"state": ended}]}
    cluster.patch(pod, {"status": failed}, subresource="status")
    log = f"db.shop.svc refused CANARY-bbbbbbbbb\n{'x' * 990}CANARY-ccccccccc\n"
    with mock.patch.object(Client, "log", return_value=log):  # The sandbox has no kubelet.
        result = fails("rollout", cluster, kind="Pod", name="app", namespace=namespace, timeout=5)
    assert result["diagnoses"][0]["log"] == [
        "db.shop.svc refused ********",
        f"{'x' * 990}********...",
    ]
    assert "CANARY" not in json.dumps(result)


def test_an_object_as_deep_as_the_limit_is_written_changed_and_shown(cluster, namespace, group):
    cluster.apply(crd(group))
    for leaf, action in ((1, "created"), (2, "updated"), (2, "unchanged")):
        spec = json.loads('{"a":' * 99 + str(leaf) + "}" * 99)
        definition = widget(group, "deep", namespace, spec=spec)
        result = succeeds("resources", cluster, definition=definition, diff=True)
        assert actions(result) == {"Widget/deep": action}
