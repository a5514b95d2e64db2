"""What a run can do through the proxy. The test itself acts as the run, which waits at a gate."""

import json
import subprocess

import pytest

from support.cluster import Cluster, Refused, unique
from support.gate import GATE_TASK, Gate
from support.operator import config_map, crd, deployment
from support.waiting import eventually

pytestmark = pytest.mark.xdist_group("proxy")


@pytest.fixture(scope="module")
def operator(module_project):
    module_project.watch(GATE_TASK, watchClusterScopedResources=True)
    module_project.watch(GATE_TASK, "Global", definition={"scope": "Cluster"})
    return module_project.start("--max-concurrent-reconciles=4").wait_ready()


@pytest.fixture(scope="module")
def thing_and_run(module_project, operator):
    gate = Gate(module_project)
    yield module_project.create(gate.spec), gate.wait()
    gate.open()


@pytest.fixture
def run(thing_and_run):
    return thing_and_run[1]


@pytest.fixture
def owner(thing_and_run):
    return reference_to(thing_and_run[0])


@pytest.fixture
def here(module_project):
    return module_project.namespace


def reference_to(obj):
    metadata = obj["metadata"]
    return {key: obj.get(key) or metadata[key] for key in ("apiVersion", "kind", "name", "uid")}


def post(run, obj, namespace=None, query=""):
    return run.request(
        "POST", run.path(obj["apiVersion"], obj["kind"], None, namespace) + query, obj
    )


def owners(obj):
    return obj["metadata"].get("ownerReferences", [])


def test_a_created_object_is_owned_with_its_namespace_in_the_url_alone(run, owner, here):
    other = {"apiVersion": "v1", "kind": "Namespace", "name": here}
    other["uid"] = run.get("v1", "Namespace", here)["metadata"]["uid"]
    assert owners(post(run, config_map(unique("a"), ownerReferences=[other]), here)) == [
        other,
        owner,
    ]


def test_an_owner_that_the_role_named_itself_is_not_repeated(run, owner, here):
    controlling = [owner | {"controller": True}]
    assert (
        owners(post(run, config_map(unique("a"), ownerReferences=controlling), here)) == controlling
    )


def test_server_side_apply_gives_an_owner_that_survives_the_next_apply(run, owner, here):
    name = unique("applied")
    assert owners(run.apply(config_map(name, {"n": "1"}), here)) == [owner]
    assert owners(run.apply(config_map(name, {"n": "2"}), here)) == [owner]


def test_an_existing_object_is_never_adopted(cluster, run, here):
    existing = cluster.apply(config_map(unique("existing")), here)
    run.apply(config_map(existing["metadata"]["name"], {"a": "1"}), here)
    run.patch(existing, {"data": {"b": "2"}})
    replaced = run.request("PUT", run.path_of(existing), cluster.refresh(existing))
    assert (replaced["data"], owners(replaced)) == ({"a": "1", "b": "2"}, [])


def test_an_owner_that_the_role_removed_is_not_restored(run, here):
    kept = config_map(unique("kept"))
    run.patch(run.apply(kept, here), {"metadata": {"ownerReferences": None}})
    assert owners(run.apply(kept | {"data": {"a": "1"}}, here)) == []


@pytest.mark.parametrize("verb", ["post", "apply"])
def test_what_cannot_be_referenced_is_annotated(module_project, run, owner, here, namespace, verb):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    for obj in (config_map("far"), role | {"metadata": {"name": unique("wide")}}):
        made = post(run, obj, namespace) if verb == "post" else run.apply(obj, namespace)
        assert owners(made) == []
        assert made["metadata"]["annotations"] == {
            "operator-sdk/primary-resource": f"{here}/{owner['name']}",
            "operator-sdk/primary-resource-type": f"Thing.{module_project.group}",
        }


def test_a_cluster_scoped_resource_owns_anywhere(module_project, operator, namespace):
    gate = Gate(module_project)
    resource = module_project.create(gate.spec, kind="Global")
    assert owners(post(gate.wait(), config_map("a"), namespace)) == [reference_to(resource)]
    gate.open()
    operator.wait_success(resource)
    module_project.cluster.delete(config_map("a", namespace=namespace))
    operator.wait_success(resource, 2)


def write_back(run, method, read, **spec):
    changed = read | {"spec": read["spec"] | spec}
    return (
        run.request("PUT", run.path_of(read), changed)
        if method == "PUT"
        else run.patch(read, changed)
    )


def touch_status(cluster, obj):
    condition = {"type": "A", "status": "True", "reason": "A", "message": unique("at")}
    status = {"conditions": [condition | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
    cluster.patch(obj, {"status": status}, subresource="status")


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_a_stale_write_is_carried_over_only_the_status_of_a_workload_just_changed(
    cluster, run, here, method
):
    read = run.refresh(cluster.apply(deployment(unique("busy")), here))
    touch_status(cluster, read)
    with pytest.raises(Refused, match="409"):
        write_back(run, method, read, minReadySeconds=1)

    run.patch(read, {"spec": {"minReadySeconds": 2}})
    read = run.refresh(read)
    touch_status(cluster, read)
    written = write_back(run, method, read, minReadySeconds=3)
    assert written["spec"]["minReadySeconds"] == 3

    cluster.patch(read, {"metadata": {"labels": {"theirs": "1"}}})
    with pytest.raises(Refused, match="409"):
        write_back(run, method, written, minReadySeconds=4)


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_a_role_that_decided_on_a_stale_status_gets_its_conflict(
    module_project, cluster, run, here, method
):
    database = cluster.apply(crd(module_project.group, "Database"))
    head = {"apiVersion": f"{module_project.group}/v1", "kind": database["spec"]["names"]["kind"]}
    read = run.apply(head | {"metadata": {"name": unique("db")}, "spec": {"replicas": 1}}, here)
    cluster.patch(read, {"status": {"phase": "BackingUp"}}, subresource="status")
    with pytest.raises(Refused, match="409"):
        write_back(run, method, read, replicas=0)


def test_dry_runs_and_reviews_pass_through(cluster, run, here):
    path = run.path_of(config_map("dry"), here) + "?fieldManager=t&dryRun=All"
    run.request("PATCH", path, config_map("dry"), "application/apply-patch+yaml")
    assert cluster.get("v1", "ConfigMap", "dry", here) is None
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "metadata": {}}
    assert owners(post(run, review | {"spec": {"token": "x"}})) == []


def test_kubectl_works_and_its_protobuf_creates_are_owned(run, owner, here):
    name = unique("typed")
    run.kubectl("create", "configmap", name, "-n", here, "--from-literal=a=b")
    assert owners(run.get("v1", "ConfigMap", name, here)) == [owner]
    assert name in run.kubectl("get", "configmaps", "-n", here)


def test_reads_are_fresh_and_honour_selectors_and_limits(run, namespace):
    for name in "abc":
        run.apply(config_map(name, labels={"letter": name}), namespace)

    def names(query):
        path = f"{run.path('v1', 'ConfigMap', None, namespace)}?{query}"
        return [each["metadata"]["name"] for each in run.request("GET", path)["items"]]

    assert names("labelSelector=letter+notin+%28b%29%2Cletter") == ["a", "c"]
    assert names("fieldSelector=metadata.name%3Db") == ["b"]
    assert names("labelSelector=letter&limit=2") == ["a", "b"]


def test_a_watch_on_one_name_is_streamed(cluster, run, namespace):
    watched = cluster.apply(config_map("watched"), namespace)
    query = "watch=1&resourceVersion=0&fieldSelector=metadata.name%3Dwatched"
    url = f"/api/v1/namespaces/{namespace}/configmaps?{query}"
    command = [run.kubectl_path, "get", "--raw", url]
    with subprocess.Popen(command, env=run.env, stdout=subprocess.PIPE) as stream:
        try:
            assert json.loads(stream.stdout.readline())["type"] == "ADDED"
            cluster.delete(watched)
            assert json.loads(stream.stdout.readline())["type"] == "DELETED"
        finally:
            stream.kill()


def test_only_a_live_runs_credential_is_accepted(module_project, operator, run, here):
    gate = Gate(module_project)
    thing = module_project.create(gate.spec)
    second = gate.wait()
    assert second.server != run.server  # each worker slot has a socket
    kubeconfig = (gate.path / "modules").rename(gate.path / "kept")
    as_module = Cluster(kubeconfig, run.kubectl_path)
    assert as_module.list("v1", "ConfigMap", here)
    assert second.list("v1", "ConfigMap", here)
    gate.open()
    operator.wait_success(thing)
    with pytest.raises(Refused, match="not the credential of a live run"):
        second.list("v1", "ConfigMap", here)
    second._headers.clear()
    for url in (as_module.server, as_module.server.rpartition("/")[0], second.server):
        second.server = url
        with pytest.raises(Refused, match="401"):
            second.request("GET", "/version")
    assert eventually(lambda: run.request("GET", "/version"))
