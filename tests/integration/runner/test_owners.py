"""Owners through an object's life, for a runner that may not delete Secrets."""

import json

import pytest

from support.cluster import Refused, unique
from support.gate import GATE_TASK, Gate
from support.operator import claim, config_map, deployment
from support.waiting import eventually

pytestmark = pytest.mark.xdist_group("owners")
KEEP = """
- kubernetes.core.k8s:
    definition: "{{ _spec.keep }}"
    namespace: "{{ ansible_operator_meta.namespace }}"
    apply: "{{ _spec.how != 'present' }}"
  no_log: "{{ _spec.how == 'hidden' }}"
  when: _spec.how in ['present', 'apply', 'hidden']
- trimtab.k8s.resources:
    definition: "{{ _spec.keep }}"
    namespace: "{{ ansible_operator_meta.namespace }}"
  when: _spec.how == 'resources'
- command: kubectl apply --namespace {{ ansible_operator_meta.namespace }} --filename -
  args: {stdin: "{{ _spec.keep | to_json }}"}
  when: _spec.how == 'kubectl'
- kubernetes.core.k8s:
    definition: "{{ _spec.keep }}"
    namespace: "{{ ansible_operator_meta.namespace }}"
    state: "{{ item }}"
    apply: true
  loop: [present, absent, present]
  when: _spec.how == 'again'
"""
WRITE = ["get", "list", "watch", "create", "update", "patch"]


@pytest.fixture(scope="module")
def project(module_project):
    return module_project


@pytest.fixture(scope="module")
def operator(cluster, project):
    project.watch(GATE_TASK)
    project.watch(GATE_TASK, "Guarded", finalizer={"name": "example.com/f", "vars": {"going": 1}})
    project.watch(GATE_TASK, "Global", definition={"scope": "Cluster"})
    spec = f"_{project.group}_keeper_spec".replace(".", "_").replace("-", "_")
    project.watch([KEEP, GATE_TASK], "Keeper", vars={"_spec": f"{{{{ {spec} }}}}"})
    account = cluster.new_account(project.namespace)
    deletable = ["configmaps", "persistentvolumeclaims", "deployments", "services", "namespaces"]
    rules = [
        {"apiGroups": [project.group], "resources": ["*"], "verbs": WRITE},
        {"apiGroups": ["", "apps"], "resources": deletable, "verbs": [*WRITE, "delete"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": WRITE},
        {"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["create", "patch"]},
    ]
    cluster.grant(account, rules)
    kubeconfig = cluster.kubeconfig_for(account, project.directory / "kubeconfig")
    return project.start("--max-concurrent-reconciles=8", kubeconfig=kubeconfig).wait_ready()


@pytest.fixture(scope="module")
def open_run(project, operator):
    """Create a resource, and return its run, which stays open, with the resource's name."""
    gates = []

    def open_run(kind="Thing"):
        gates.append(gate := Gate(project))
        resource = project.create(gate.spec, kind=kind)
        run = gate.wait()
        run.resource, run.name, run.gate = resource, resource["metadata"]["name"], gate
        return run

    yield open_run
    for gate in gates:
        gate.open()


@pytest.fixture(scope="module")
def run(open_run):
    return open_run()


@pytest.fixture(scope="module")
def second(open_run):
    return open_run()


@pytest.fixture
def here(project):
    return project.namespace


def secret(**data):
    metadata = {"name": unique("secret")}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


def post(run, obj, namespace=None):
    return run.request("POST", run.path(obj["apiVersion"], obj["kind"], None, namespace), obj)


def put(run, obj, namespace):
    return run.request("PUT", run.path_of(obj, namespace), obj)


def owners(obj):
    return [each["name"] for each in obj["metadata"].get("ownerReferences", [])]


def watched_for(obj):
    return obj["metadata"].get("annotations", {}).get("operator-sdk/primary-resource")


def with_metadata(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


def test_an_applied_object_is_owned_with_no_right_to_delete_it(cluster, run, here):
    wanted = secret(a="1")
    created = run.apply(wanted, here, manager="role")
    assert owners(created) == [run.name]
    assert run.apply(wanted, here, manager="role") == created == cluster.refresh(created)
    assert owners(run.apply(wanted | {"stringData": {"a": "2"}}, here, "role")) == [run.name]
    assert {each["manager"] for each in created["metadata"]["managedFields"]} == {"role", "trimtab"}


def test_an_applied_object_is_owned_with_no_right_to_read_it(run, here):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": unique("a")}}
    assert [owners(run.apply(account, here)) for _ in range(2)] == [[run.name]] * 2


def test_a_creation_that_was_cut_short_keeps_its_owner(cluster, run, here):
    wanted = secret(a="1")
    reference = post(run, secret(), here)["metadata"]["ownerReferences"]
    cluster.apply(with_metadata(wanted, ownerReferences=reference), here, manager="role+owner")
    applied = run.apply(wanted | {"stringData": None}, here, manager="role")
    assert owners(applied) == [run.name]
    assert "role+owner" not in json.dumps(applied)


def test_an_apply_in_yaml_is_owned_and_means_what_it_meant(run, here):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: typed\n"
    text += "immutable: y\ndata: {day: 2026-01-01, no-day: 2026-13-45, sign: =}"
    url = f"{run.server}{run.path_of(config_map('typed'), here)}?fieldManager=role"
    headers = {**run._headers, "Content-Type": "application/apply-patch+yaml"}
    made = run._http.request("PATCH", url, body=text, headers=headers).json()
    assert (owners(made), made["immutable"]) == ([run.name], True)
    assert made["data"] == {"day": "2026-01-01", "no-day": "2026-13-45", "sign": "="}


def test_protobuf_is_owned_with_no_right_to_delete_it(cluster, run, here):
    run.kubectl("create", "secret", "generic", "protobuf", "-n", here, "--from-literal=a=b")
    made = cluster.get("v1", "Secret", "protobuf", here)
    assert (owners(made), made["data"]) == ([run.name], {"a": "Yg=="})


def test_a_replace_keeps_the_owner_that_it_does_not_mention(cluster, run, here, namespace):
    wanted = secret(a="1")
    post(run, wanted, here)
    assert owners(put(run, wanted | {"stringData": {"b": "2"}}, here)) == [run.name]
    post(run, far := config_map("far"), namespace)
    assert watched_for(put(run, far, namespace)) == f"{here}/{run.name}"


def test_a_replace_in_protobuf_keeps_the_owner_as_helm_needs(cluster, run, here):
    def field(number, value):
        return bytes([number << 3 | 2, len(value)]) + value

    made = post(run, secret(a="1"), here)
    name = field(1, field(1, made["metadata"]["name"].encode()) + field(5, b"") + field(6, b""))
    raw = name + field(2, field(1, b"release") + field(2, b"2"))
    body = b"k8s\0" + field(1, field(1, b"v1") + field(2, b"Secret")) + field(2, raw)
    headers = {**run._headers, "Content-Type": "application/vnd.kubernetes.protobuf"}
    run._http.request("PUT", run.server + run.path_of(made), body=body, headers=headers)
    replaced = cluster.refresh(made)
    assert (owners(replaced), replaced["data"]) == ([run.name], {"release": "Mg=="})


def test_a_replace_that_creates_gives_an_owner(run, here):
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": unique("s")}}
    assert owners(put(run, service | {"spec": {"ports": [{"port": 80}]}}, here)) == [run.name]


@pytest.mark.parametrize("how", ["null", "empty", "read back"])
def test_a_replace_that_takes_the_owner_out_is_obeyed(run, here, how):
    wanted = config_map(unique("freed"))
    made = post(run, wanted, here)
    del made["metadata"]["ownerReferences"]
    mention = with_metadata(wanted, ownerReferences=None if how == "null" else [])
    assert owners(put(run, made if how == "read back" else mention, here)) == []
    assert owners(put(run, wanted, here)) == []


def test_a_claim_is_collected_only_where_ansible_operator_would(run, here):
    applied = run.apply(claim(unique("applied")), here)
    assert (owners(applied), watched_for(applied)) == ([], f"{here}/{run.name}")
    again = run.apply(claim(applied["metadata"]["name"]), here)
    assert watched_for(again) == watched_for(applied)
    wanted = claim(unique("posted"))
    assert owners(post(run, wanted, here)) == [run.name]
    protected = with_metadata(wanted, finalizers=["kubernetes.io/pvc-protection"])
    assert owners(put(run, protected, here)) == []


def test_what_a_chart_says_to_keep_is_not_collected(run, here):
    kept = with_metadata(secret(a="1"), annotations={"helm.sh/resource-policy": "keep"})
    assert owners(run.apply(kept, here)) == []


def test_a_namespace_is_collected_only_where_ansible_operator_would(cluster, open_run):
    run, names = open_run("Global"), [unique("ns") for _ in range(3)]
    spaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in names]
    post(run, spaces[0])
    run.apply(spaces[1])
    run.kubectl("create", "namespace", names[2])
    assert [owners(cluster.refresh(each)) for each in spaces] == [[run.name], [], []]


def test_a_backup_made_during_deletion_outlives_the_resource(cluster, open_run, here):
    run = open_run("Guarded")
    cluster.delete(run.resource)
    assert owners(post(run, claim(unique("backup")), here)) == []
    assert owners(post(run, config_map(unique("helper")), here)) == [run.name]


@pytest.mark.parametrize("how", ["present", "apply", "hidden", "resources", "kubectl"])
def test_what_two_resources_keep_lives_until_the_last_goes(cluster, project, operator, here, how):
    kept = claim(unique("shared")) if how in ("present", "apply") else config_map(unique("shared"))
    keepers = []
    for _ in range(2):
        keepers.append(project.create({"keep": kept, "how": how}, kind="Keeper"))
        operator.wait_success(keepers[-1])
    names = [each["metadata"]["name"] for each in keepers]
    kept = with_metadata(kept, namespace=here)
    assert owners(cluster.refresh(kept)) == names
    cluster.delete(keepers[0])
    if how == "present":  # the collector may take half a minute to notice a new kind
        eventually(lambda: owners(cluster.refresh(kept)) == names[1:])
        cluster.delete(keepers[1])
        eventually(lambda: cluster.refresh(kept) is None)
    assert [len(operator.causes(each)) for each in keepers] == [1, 1]


def test_an_object_is_shared_before_the_play_ends(cluster, project, operator, here):
    kept, gate = config_map(unique("shared"), {"a": "1"}, namespace=here), Gate(project)
    operator.wait_success(project.create({"keep": kept, "how": "apply"}, kind="Keeper"))
    project.create({"keep": kept, "how": "apply", **gate.spec}, kind="Keeper")
    eventually(lambda: len(owners(cluster.refresh(kept))) == 2)
    gate.open()


def test_what_a_role_applied_while_it_was_going_is_made_again(cluster, project, operator, here):
    kept = config_map(unique("slow"), {"a": "1"}, namespace=here, finalizers=["example.com/slow"])
    operator.wait_success(keeper := project.create({"keep": kept, "how": "again"}, kind="Keeper"))
    cluster.patch(kept, {"metadata": {"finalizers": None}})
    operator.wait_success(keeper, 2)
    assert cluster.refresh(kept)


def test_an_apply_with_no_owners_frees_the_object(run, here):
    run.apply(wanted := config_map(unique("freed")), here)
    assert owners(run.apply(with_metadata(wanted, ownerReferences=[]), here)) == []
    again = run.apply(wanted, here)
    assert (owners(again), watched_for(again)) == ([], f"{here}/{run.name}")


def test_any_whole_write_keeps_and_a_touch_or_a_read_does_not(cluster, run, second, here):
    made = post(run, wanted := deployment(unique("web")), here)
    head = {key: wanted[key] for key in ("apiVersion", "kind")}
    second.refresh(made)
    second.patch(made, head | {"metadata": {"labels": {"a": "b"}}})
    assert owners(second.patch(made, head | {"metadata": {}, "spec": {"replicas": 0}})) == [
        run.name
    ]
    assert owners(put(second, wanted, here)) == [run.name, second.name]

    made = post(run, wanted := config_map(unique("a")), here)
    with pytest.raises(Refused, match="409"):
        post(second, wanted, here)
    assert owners(cluster.refresh(made)) == [run.name, second.name]


def test_a_further_owner_that_the_role_removed_stays_away(run, second, here):
    first = post(run, wanted := config_map(unique("a")), here)["metadata"]["ownerReferences"]
    assert owners(put(second, wanted, here)) == [run.name, second.name]
    assert owners(put(second, with_metadata(wanted, ownerReferences=first), here)) == [run.name]
    assert owners(put(second, wanted, here)) == [run.name]


def test_a_claim_that_a_role_makes_only_if_it_is_missing_is_shared(
    cluster, operator, open_run, run, here
):
    made = [post(run, each(unique("once")), here) for each in (claim, config_map)]
    readers = [open_run("Guarded"), open_run()]
    for reader in readers:
        for each in made:
            reader.refresh(each)
        reader.gate.open()
        operator.wait_success(reader.resource)
    found = [owners(cluster.refresh(each)) for each in made]
    assert found == [[run.name, readers[1].name], [run.name]]


def test_without_the_right_to_add_an_owner_the_write_goes_through(operator, run, second, here):
    post(run, wanted := secret(a="1"), here)
    written = second.apply(wanted | {"stringData": {"a": "2"}}, here)
    assert (owners(written), written["data"]) == ([run.name], {"a": "Mg=="})
    assert "delete secrets" in operator.wait_for("A Secret that several")["msg"]


def test_a_child_owns_neither_itself_nor_its_parent(project, operator, run, here):
    gates = [Gate(project), Gate(project)]
    head = {"apiVersion": f"{project.group}/v1", "kind": "Guarded"}
    parent, child = (head | {"metadata": {"name": unique("g")}, "spec": g.spec} for g in gates)
    post(run, parent, here)
    post(gates[0].wait(), child, here)
    childs_run = gates[1].wait()
    assert owners(childs_run.apply(parent, here)) == [run.name]
    assert owners(childs_run.apply(child, here)) == [parent["metadata"]["name"]]
    for gate in gates:
        gate.open()
