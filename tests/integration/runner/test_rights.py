"""An operator lives under exactly the rights that it has recorded, and moves to a new version."""

import json

import pytest
import yaml

from support.cluster import unique
from support.operator import FAILURE, conditions, crd
from support.relay import invoke, naming
from support.waiting import eventually
from trimtab.model.rights import RBAC, Permission, permissions_in
from trimtab.model.rights_file import OWN_RULES

TASKS = """
- name: Set the names
  ansible.builtin.set_fact:
    own: "{{ ansible_operator_meta }}"
    owner: "{{ lookup('env', 'TRIMTAB_RESOURCE') }}"
- name: Read a path
  ansible.builtin.command: kubectl get --raw /.well-known/openid-configuration
  changed_when: false
  when: step | default('path') == 'path'
- name: "Apply the page: #1"
  kubernetes.core.k8s:
    apply: true
    server_side_apply: {field_manager: role, force_conflicts: true}
    definition: {apiVersion: v1, kind: ConfigMap, metadata: "{{ own }}", data: {page: "{{ page }}"}}
  when: step | default('apply') == 'apply'
- name: Block the owner's deletion
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: "{{ own.name }}"
        namespace: "{{ own.namespace }}"
        ownerReferences:
          - {apiVersion: "{{ it.apiVersion }}", kind: Thing, name: "{{ it.name }}",
             uid: "{{ it.uid }}", blockOwnerDeletion: true}
  vars: {it: "{{ owner if owner is mapping else owner | from_json }}"}
  when: step | default('block') == 'block'
- name: Let it read
  kubernetes.core.k8s:
    definition:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: "{{ own }}"
        rules: [{apiGroups: [batch], resources: ["*"], verbs: [get, list]}]
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: "{{ own }}"
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ own.name }}"}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: "{{ own.name }}-view", namespace: "{{ own.namespace }}"}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node"}
  when: step | default('grant') == 'grant'
"""
CLEAN_UP = """
- name: Remove a secret
  kubernetes.core.k8s: {state: absent, kind: Secret, name: none, namespace: kube-public}
"""


def live_a_life(project, operator):
    cluster, thing = project.cluster, project.create({"page": "one"})
    operator.wait_success(thing)
    name = thing["metadata"]["name"]
    cluster.delete(cluster.get("v1", "ConfigMap", name, project.namespace))
    operator.wait_success(thing, 2)
    cluster.delete(thing)
    eventually(lambda: not cluster.refresh(thing))


@pytest.mark.slow
def test_a_life_is_recorded_and_then_lived_under_that_record(project, cluster):
    finalizer = {"name": "example.com/clean", "role": project.role("clean", CLEAN_UP)}
    project.watch(TASKS, finalizer=finalizer, skipUnchanged=True)
    file = project.directory / "rights" / "role.yaml"
    recording = project.start(*project.election(60), f"--record-rights={file}")
    live_a_life(project, recording)
    assert recording.stop() == 0
    cluster.delete(cluster.get("v1", "Secret", "trimtab-receipts", project.namespace))

    text = file.read_text()
    role = yaml.safe_load(text)
    granted = {each for entry in role["rules"] for each in permissions_in(entry)}
    assert {each for each in granted if "*" in each} == {
        Permission(verb, "batch", "*") for verb in ("get", "list")
    }
    assert {each for each in granted if each.verb in ("bind", "escalate", "delete")} == {
        Permission("bind", RBAC, "clusterroles", "system:node"),
        Permission("delete", "coordination.k8s.io", "leases"),
    }
    assert {each for each in granted if each.resource == "secrets" and not each.name} == {
        Permission("get", "", "secrets")
    }
    assert [each.url for each in granted if each.url] == ["/.well-known/openid-configuration"]
    assert f'task "Apply the page: #1", in the resource\'s namespace ({project.namespace})' in text
    assert 'task "Remove a secret", in another namespace (kube-public)' in text

    own = json.loads(role["metadata"]["annotations"][OWN_RULES])
    wide, account = (
        [r for r in role["rules"] if r not in own],
        cluster.new_account(project.namespace),
    )
    cluster.grant(account, own, project.namespace)
    held = cluster.get(f"{RBAC}/v1", "ClusterRole", cluster.grant(account, wide)["roleRef"]["name"])
    kubeconfig = cluster.kubeconfig_for(account, project.directory / "kubeconfig")
    operator = project.start(*project.election(60), kubeconfig=kubeconfig)
    live_a_life(project, operator)
    assert cluster.get("v1", "Secret", "trimtab-receipts", project.namespace)
    assert "forbidden" not in operator.log_text
    assert operator.metric("rest_client_requests_total", code="403") is None

    def refused(step, resource, verb):
        """Take one right away, and return the end of the condition of a run that needs it."""
        rules = [
            each | {"verbs": [v for v in each["verbs"] if v != verb] or ["none"]}
            if each.get("resources") == [resource]
            else each
            for each in wide
        ]
        cluster.patch(held, {"rules": rules})
        group = next(each["apiGroups"][0] for each in wide if each.get("resources") == [resource])
        asked = dict(zip(("resource", "subresource"), resource.split("/"), strict=False))
        user = f"system:serviceaccount:{project.namespace}:{account['metadata']['name']}"
        review = {"user": user, "resourceAttributes": asked | {"verb": verb, "group": group}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: not cluster.request("POST", path, {"spec": review})["status"]["allowed"])
        thing = project.create({"page": "one", "step": step})
        failure = conditions(project.wait_condition(thing, "Failure"))["Failure"]
        cluster.patch(thing, {"metadata": {"annotations": {"trimtab/paused": "true"}}})
        return failure["message"].rpartition("\nThe operator lacks this RBAC rule ")[2]

    here, group = f"in the namespace {project.namespace}: ", project.group
    assert refused("apply", "configmaps", "create") == (
        here + '{apiGroups: [""], resources: [configmaps], verbs: [create]}'
    )
    assert refused("block", "serviceaccounts", "get") == (
        here + '{apiGroups: [""], resources: [serviceaccounts], verbs: [get]}'
    )
    assert refused("grant", "*", "list") == (
        here + '{apiGroups: [batch], resources: ["*"], verbs: [list]}'
    )
    assert refused("block", "things/finalizers", "update") == (
        here + f"{{apiGroups: [{group}], resources: [things/finalizers], verbs: [update]}}"
    )
    assert refused("none", "things", "patch") == (
        here + f"{{apiGroups: [{group}], resources: [things], verbs: [update]}}"
    )


IMPLYING = """
- name: Run a command
  kubernetes.core.k8s_exec:
    {namespace: "{{ ansible_operator_meta.namespace }}", pod: none, container: none, command: date}
  register: said
  failed_when: "'404 Not Found' not in said.msg"
- name: Bind an aggregated role
  kubernetes.core.k8s:
    definition:
      - {apiVersion: v1, kind: ConfigMap, metadata: "{{ own }}"}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: "{{ own.name }}"}
        aggregationRule: {clusterRoleSelectors: [{matchLabels: {for: "{{ own.name }}"}}]}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: "{{ own }}"
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ own.name }}"}
  vars: {own: "{{ ansible_operator_meta }}"}
- name: Change the owners
  kubernetes.core.k8s_json_patch:
    kind: ConfigMap
    name: "{{ ansible_operator_meta.name }}"
    namespace: "{{ ansible_operator_meta.namespace }}"
    patch: [{op: add, path: /metadata/ownerReferences/0/controller, value: true}]
"""


@pytest.mark.slow
def test_exec_owners_and_aggregation_are_recorded_for_the_next_resource_too(project, cluster):
    project.watch(IMPLYING, watchDependentResources=False)

    def serve_one(operator):
        operator.wait_success(thing := project.create())
        assert operator.stop() == 0
        cluster.delete(thing)

    file = project.directory / "rights.yaml"
    serve_one(project.start(f"--record-rights={file}"))
    rules = yaml.safe_load(file.read_text())["rules"]
    assert {each for entry in rules for each in permissions_in(entry)} >= {
        Permission("get", "", "pods/exec"),
        Permission("create", "", "pods/exec"),
        Permission("delete", "", "configmaps"),
        Permission("escalate", RBAC, "clusterroles"),
        Permission("bind", RBAC, "clusterroles"),
    }
    cluster.grant(account := cluster.new_account(project.namespace), rules)
    kubeconfig = cluster.kubeconfig_for(account, project.directory / "kubeconfig")
    serve_one(project.start(kubeconfig=kubeconfig))


PAGE = """
- kubernetes.core.k8s:
    definition: {apiVersion: v1, kind: ConfigMap, metadata: "{{ ansible_operator_meta }}"}
"""


@pytest.mark.slow
def test_dependents_follow_their_kind_to_a_new_version(project, cluster):
    """The old operator's part is played by hand: its dependents, and its record of their kinds."""
    definitions = {kind: crd(project.group, kind) for kind in ("Thing", "Unwatching")}
    for definition in definitions.values():
        [new] = definition["spec"]["versions"]
        definition["spec"]["versions"].append(new | {"name": "v1alpha1", "storage": False})
        cluster.apply(definition)
    project.watch(PAGE, definition=None)
    project.watch(PAGE, "Unwatching", definition=None, watchDependentResources=False)
    thing, unwatching = project.create(), project.create(kind="Unwatching")
    cluster.patch(
        thing, {"status": {"trimtab": {"dependentKinds": ["v1 Secret"]}}}, subresource="status"
    )

    def made_of_old(kind, owner, name=None, **more):
        reference = {"apiVersion": f"{project.group}/v1alpha1", "kind": owner["kind"], **more}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        metadata = {"name": name or owner["metadata"]["name"], "ownerReferences": [reference]}
        path = cluster.path("v1", kind, None, project.namespace)
        return cluster.request(
            "POST", path, {"apiVersion": "v1", "kind": kind, "metadata": metadata}
        )

    def references(obj):
        return cluster.refresh(obj)["metadata"]["ownerReferences"]

    dependents = [made_of_old("ConfigMap", each) for each in (thing, unwatching)]
    dependents.append(made_of_old("Secret", thing, controller=True))
    operator = project.start()
    operator.wait_for("Updated an owner reference", count=3)
    operator.wait_success(thing)
    dependents.append(made_of_old("Secret", thing, unique("restored")))
    operator.wait_for("Updated an owner reference", count=4)
    for each in dependents:
        [old] = each["metadata"]["ownerReferences"]
        assert references(each) == [old | {"apiVersion": f"{project.group}/v1"}]
    invoke(cluster, "reconcile", *naming(thing))
    assert len(operator.causes(thing)) == 2 and not operator.logs(FAILURE)
    operator.stop()

    # The collector takes up to 30 s to learn of a new kind, and misses what is deleted before.
    for kind in definitions:
        probe = project.create(kind=kind)
        cluster.request("DELETE", cluster.path_of(probe), {"propagationPolicy": "Foreground"})
        eventually(lambda probe=probe: not cluster.refresh(probe))
    for definition in definitions.values():
        del definition["spec"]["versions"][1]
        cluster.apply(definition)
    for owner in (thing, unwatching):
        cluster.delete(owner)
    eventually(lambda: not any(map(cluster.refresh, dependents)))
