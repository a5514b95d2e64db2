"""The one rule for deletions: what would go with an object decides whether it goes."""

import json

import pytest

from support.cluster import unique
from support.collection import actions, fails, succeeds
from support.collection_objects import (
    claim,
    config_map,
    crd,
    job,
    manifest,
    owned_by,
    secret,
    service,
    widget,
    with_metadata,
    workload,
    write_files,
)
from support.waiting import eventually

STAYS = config_map("stays")
CLAIMS = "PersistentVolumeClaim"
ALL_KINDS = ["CustomResourceDefinition", "Namespace", "PersistentVolume", CLAIMS]
MARKS = [
    {"annotations": {"helm.sh/resource-policy": "keep"}},
    {"annotations": {"argocd.argoproj.io/sync-options": "Replace=true, Prune=false"}},
    {"annotations": {"argocd.argoproj.io/sync-options": "Delete=false"}},
    {"annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}},
    {"labels": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}},
]


@pytest.fixture
def shop(cluster, namespace):
    """Apply manifests as one set."""

    def apply(*definition, expect=succeeds, **options):
        options = {"namespace": namespace, "apply_set": "shop"} | options
        return expect("resources", cluster, definition=list(definition), **options)

    return apply


def kept(result):
    return {f"{each['kind']}/{each['name']}": each["reason"] for each in result["kept"]}


def is_there(cluster, obj):
    live = cluster.refresh(obj)
    return bool(live) and "deletionTimestamp" not in live["metadata"]


def ledger(namespace, when_deleted):
    template = {"metadata": {"name": "data"}, "spec": claim("data")["spec"]}
    spec = {
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
        "volumeClaimTemplates": [template],
    }
    return workload("ledger", namespace, kind="StatefulSet", spec=spec)


@pytest.mark.parametrize(
    ("manager", "is_owned"), [("db-operator", True), ("db-operator", False), ("trimtab", True)]
)
def test_a_copy_of_a_members_labels_makes_no_member(
    cluster, namespace, group, shop, manager, is_owned
):
    members = [crd(group), widget(group, "orders", namespace), secret("shop", key="a")]
    shop(*members)
    database = cluster.refresh(members[1])
    metadata = {
        "labels": database["metadata"]["labels"],
        **(owned_by(database) if is_owned else {}),
    }
    copy = with_metadata(secret("orders-login", namespace, password="b"), **metadata)
    cluster.apply(copy, manager=manager)
    assert not shop(*members)["changed"]
    assert is_there(cluster, copy)


def test_a_member_that_a_controller_adopted_is_its_own(cluster, namespace, shop):
    shop(STAYS, login := secret("login", namespace, password="a"))
    sealed = cluster.apply(config_map("sealed", namespace))
    cluster.patch(login, {"metadata": owned_by(sealed, controller=True)})
    shop(STAYS)
    assert is_there(cluster, login)


def test_a_set_remembers_the_managers_that_it_was_applied_under(shop):
    shop(STAYS, config_map("first"), config_map("second"), field_manager="one")
    assert actions(shop(STAYS, field_manager="two"))["ConfigMap/first"] == "deleted"


def test_what_is_marked_as_to_be_kept_stays_whatever_is_allowed(cluster, namespace, shop):
    marked = [with_metadata(secret(f"s{n}", namespace, k="v"), **m) for n, m in enumerate(MARKS)]
    shop(STAYS, *marked)
    for result in (
        shop(STAYS, allow_deleting=ALL_KINDS),
        shop(*marked, state="absent", allow_deleting=ALL_KINDS),
    ):
        assert list(kept(result)) == [f"Secret/s{n}" for n in range(len(MARKS))]
        assert "helm.sh/resource-policy: keep" in kept(result)["Secret/s0"]
    assert all(is_there(cluster, each) for each in marked)

    cluster.patch(marked[0], {"metadata": {"annotations": None}})
    assert actions(shop(state="absent"))["Secret/s0"] == "deleted"


def test_a_volume_is_pruned_only_when_allowed(shop):
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "none",
        "csi": {"driver": "none.example.com", "volumeHandle": "a"},
    }
    shop(STAYS, manifest("v1", "PersistentVolume", name := unique("archive"), spec=spec))
    assert list(kept(shop(STAYS))) == [f"PersistentVolume/{name}"]
    result = shop(STAYS, allow_deleting=["PersistentVolume"])
    assert actions(result)[f"PersistentVolume/{name}"] == "deleted"


@pytest.mark.parametrize("policy", ["Delete", "Retain"])
def test_a_stateful_set_stays_if_its_claims_would_go(cluster, namespace, shop, policy):
    shop(STAYS, ledger(namespace, policy))
    data = eventually(lambda: cluster.refresh(claim("data-ledger-0", namespace)))
    result = shop(STAYS)
    assert is_there(cluster, data)
    if policy == "Retain":
        assert actions(result)["StatefulSet/ledger"] == "deleted"
    else:
        assert f"{CLAIMS} {namespace}/data-ledger-0" in kept(result)["StatefulSet/ledger"]
        assert actions(shop(STAYS, allow_deleting=[CLAIMS]))["StatefulSet/ledger"] == "deleted"


def test_a_claim_holds_back_its_owners_owner_and_their_crd(cluster, namespace, group, shop):
    database, sharer = widget(group, "orders", namespace), config_map("sharer", namespace)
    shop(STAYS, crd(group), database, sharer)
    between = config_map("between", namespace)
    between = cluster.apply(with_metadata(between, **owned_by(cluster.refresh(database))))
    data = cluster.apply(claim("data", namespace, **owned_by(between)))
    owners = [owned_by(cluster.refresh(each)) for each in (sharer, config_map("stays", namespace))]
    cluster.apply(
        claim("shared", namespace, ownerReferences=[o["ownerReferences"][0] for o in owners])
    )

    result = shop(STAYS, allow_deleting=["CustomResourceDefinition"])
    assert set(kept(result)) == {"Widget/orders", f"CustomResourceDefinition/widgets.{group}"}
    assert actions(result)["ConfigMap/sharer"] == "deleted"  # Its claim has another owner.
    named = succeeds("resources", cluster, definition=database, state="absent")
    assert f"allow_deleting: [{CLAIMS}]" in kept(named)["Widget/orders"]
    assert is_there(cluster, data)


def test_an_account_that_cannot_see_claims_prunes_what_can_own_none(
    cluster, namespace, shop, tmp_path
):
    account = cluster.new_account(namespace)
    verbs = ["get", "list", "create", "patch", "delete"]
    rule = {"apiGroups": ["", "apps"], "resources": ["configmaps", "statefulsets"], "verbs": verbs}
    cluster.grant(account, [rule], namespace)
    least = {"kubeconfig": cluster.kubeconfig_for(account, tmp_path / "config")}
    shop(STAYS, config_map("goes"), ledger(namespace, "Delete"), **least)
    result = shop(STAYS, **least)
    assert actions(result)["ConfigMap/goes"] == "deleted"
    assert "the account cannot list" in kept(result)["StatefulSet/ledger"]


def kubectl_set(cluster, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECTL_APPLYSET", "true")
        arguments = ("apply", "--prune", "--applyset=theirs", "-n", name, "-f-")
        cluster.kubectl(*arguments, input=json.dumps(config_map("member")))


@pytest.mark.parametrize(
    ("fill", "words", "needs"),
    [
        (lambda cluster, name: cluster.apply(claim("theirs", name)), "/theirs", [CLAIMS]),
        (lambda cluster, name: cluster.apply(secret("theirs", name, k="v")), "/theirs", []),
        (kubectl_set, "another installation", []),
    ],
)
def test_a_namespace_that_holds_other_peoples_things_stays(cluster, namespace, fill, words, needs):
    definition = [manifest("v1", "Namespace", namespace), workload("tool"), service("tool")]
    options = {"definition": definition, "namespace": namespace}
    succeeds("resources", cluster, **options)
    fill(cluster, namespace)
    for check_mode in (True, False):
        result = succeeds("resources", cluster, state="absent", check_mode=check_mode, **options)
        assert actions(result) == {"Deployment/tool": "deleted", "Service/tool": "deleted"}
        assert words in kept(result)[f"Namespace/{namespace}"]
        assert words in result["warnings"][0]
    options |= {"state": "absent", "allow_deleting": ["Namespace", *needs]}
    assert actions(succeeds("resources", cluster, **options))[f"Namespace/{namespace}"] == "deleted"


def test_allowing_a_namespace_does_not_allow_the_claims_in_it(cluster, namespace, tmp_path):
    src = write_files(tmp_path, {"a.yml": [manifest("v1", "Namespace", namespace), STAYS]})
    options = {"name": "tool", "namespace": namespace}
    succeeds("operator", cluster, src=src, **options)
    theirs = cluster.apply(claim("theirs", namespace))
    result = succeeds("operator", cluster, state="absent", allow_deleting=["Namespace"], **options)
    assert f"allow_deleting: [Namespace, {CLAIMS}]" in kept(result)[f"Namespace/{namespace}"]
    assert is_there(cluster, theirs)


def test_a_namespace_goes_with_what_only_the_task_and_the_cluster_put_there(cluster):
    home = manifest("v1", "Namespace", name := unique("home"))
    definition = [home, workload("app"), service("app"), claim("data")]
    options = {"definition": definition, "namespace": name, "apply_set": "shop"}
    succeeds("resources", cluster, **options)
    eventually(lambda: cluster.list("v1", "Pod", name))
    result = succeeds("resources", cluster, state="absent", **options)
    assert set(actions(result).values()) == {"deleted"}
    assert result["kept"] == []


def test_a_crd_stays_with_its_users_resources(cluster, namespace, group):
    options = {"definition": [crd(group), widget(group, "ours", namespace)]}
    succeeds("resources", cluster, **options)
    theirs = cluster.apply(widget(group, "theirs", namespace))
    result = succeeds("resources", cluster, state="absent", **options)
    assert actions(result) == {"Widget/ours": "deleted"}
    assert f"Widget {namespace}/theirs" in kept(result)[f"CustomResourceDefinition/widgets.{group}"]
    assert is_there(cluster, theirs)
    options |= {"state": "absent", "wait": True, "allow_deleting": ["CustomResourceDefinition"]}
    succeeds("resources", cluster, **options)
    assert cluster.refresh(crd(group)) is None


def test_users_resources_are_not_deleted_with_their_claims(cluster, namespace, group, tmp_path):
    options = {"name": "widgets", "namespace": namespace}
    succeeds("operator", cluster, src=write_files(tmp_path, {"a.yml": [crd(group)]}), **options)
    theirs = cluster.apply(widget(group, "theirs", namespace))
    cluster.apply(claim("data", namespace, **owned_by(theirs)))
    result = fails("operator", cluster, state="absent", delete_custom_resources=True, **options)
    assert f"would delete {CLAIMS} {namespace}/data" in result["msg"]
    assert not result["changed"]


def test_a_listed_kind_is_replaced_when_an_immutable_field_changes(cluster, namespace, shop):
    first, second = (job("migrate", namespace, image=f"localhost/app:{n}") for n in (1, 2))
    shop(first)
    old = cluster.refresh(first)["metadata"]["uid"]
    refusal = shop(second, expect=fails)["msg"]
    assert "spec.template: field is immutable" in refusal
    assert "set allow_replacing: [Job]" in refusal
    invalid = job("migrate", namespace, image="localhost/app:2", ports=[{"containerPort": 0}])
    assert "containerPort" in shop(invalid, expect=fails, allow_replacing=["Job"])["msg"]
    forecast = shop(second, allow_replacing=["Job"], check_mode=True)
    assert cluster.refresh(first)["metadata"]["uid"] == old

    result = shop(second, allow_replacing=["Job"])
    assert actions(result) == actions(forecast) == {"Job/migrate": "replaced"}
    assert [step["value"] for step in result["objects"][0]["patch"]] == ["localhost/app:2"]
    assert cluster.refresh(first)["metadata"]["uid"] != old
    assert not shop(second, allow_replacing=["Job"])["changed"]


def test_looking_into_a_namespace_warns_of_no_deprecated_kind(namespace, shop):
    result = shop(manifest("v1", "Namespace", namespace), state="absent", check_mode=True)
    assert not [warning for warning in result["warnings"] if "deprecated" in warning]


def test_replacing_obeys_the_rule(cluster, namespace, shop):
    shop(data := claim("data", namespace))
    other = claim("data", namespace)
    other["spec"]["accessModes"] = ["ReadWriteMany"]
    result = shop(other, STAYS, expect=fails, allow_replacing=[CLAIMS])
    assert f"allow_deleting: [{CLAIMS}]" in result["msg"]
    assert not result["changed"]
    assert is_there(cluster, data)


def test_the_owner_of_an_object_that_the_manifests_hold_stays(cluster, namespace, shop):
    shop(sealed := config_map("sealed", namespace), STAYS)
    made = secret("db", namespace, password="sesame")
    cluster.apply(with_metadata(made, **owned_by(cluster.refresh(sealed), controller=True)))
    for check_mode in (True, False):
        reason = kept(shop(made, STAYS, check_mode=check_mode))["ConfigMap/sealed"]
        assert f"it owns Secret {namespace}/db" in reason
    cluster.patch(made, {"metadata": {"ownerReferences": None}})
    assert actions(shop(made, STAYS))["ConfigMap/sealed"] == "deleted"


def test_the_owner_of_a_marked_secret_stays(cluster, namespace, shop):
    shop(owner := config_map("owner", namespace), STAYS)
    made = secret("db", namespace, password="sesame")
    cluster.apply(with_metadata(made, **MARKS[0], **owned_by(cluster.refresh(owner))))
    assert "marked helm.sh/resource-policy" in kept(shop(STAYS))["ConfigMap/owner"]


def test_a_namespace_stays_for_an_object_whose_owner_is_outside_it(cluster, namespace):
    owner = cluster.apply(manifest("rbac.authorization.k8s.io/v1", "ClusterRole", namespace))
    cluster.apply(with_metadata(secret("db", namespace, password="sesame"), **owned_by(owner)))
    home, options = manifest("v1", "Namespace", namespace), {"state": "absent", "check_mode": True}
    result = succeeds("resources", cluster, definition=home, **options)
    assert f"Secret {namespace}/db" in kept(result)[f"Namespace/{namespace}"]
    assert not kept(succeeds("resources", cluster, definition=[home, owner], **options))


def test_a_member_that_was_restored_from_an_export_is_pruned(cluster, namespace, shop):
    shop(member := config_map("restored", namespace), STAYS)
    export = with_metadata(member, labels=cluster.refresh(member)["metadata"]["labels"])
    cluster.delete(member)
    cluster.kubectl("create", "-f", "-", input=json.dumps(export))
    shop(member, STAYS)
    assert not shop(member, STAYS)["changed"]
    assert actions(shop(STAYS))["ConfigMap/restored"] == "deleted"


def test_what_a_set_only_labels_is_not_pruned(cluster, namespace, shop):
    theirs = cluster.apply(secret("theirs", namespace, password="sesame"))
    empty = manifest("v1", "Secret", "placeholder", namespace)
    cluster.kubectl("apply", "-f", "-", input=json.dumps(empty))
    cluster.patch(empty, {"stringData": {"filled": "in"}})
    label = manifest("v1", "Secret", "theirs", metadata={"labels": {"backup": "daily"}})
    shop(label, empty, STAYS)
    assert not shop(label, empty, STAYS)["changed"]
    assert actions(shop(STAYS))["Secret/placeholder"] == "deleted"
    assert cluster.refresh(theirs)["data"] == theirs["data"]


def test_a_manifest_with_only_metadata_replaces_nothing(cluster, namespace):
    theirs = cluster.apply(secret("db", namespace, password="sesame") | {"type": "acme/login"})
    label = manifest("v1", "Secret", "db", namespace, type="Opaque")
    options = {"force_conflicts": True, "allow_replacing": ["Secret"]}
    assert "immutable" in fails("resources", cluster, definition=label, **options)["msg"]
    assert cluster.refresh(theirs) == theirs
