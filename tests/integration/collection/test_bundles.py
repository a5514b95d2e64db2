"""OLM bundles, installed without OLM."""

import pytest

from support.cluster import unique
from support.collection import actions, fails, succeeds
from support.collection_objects import config_map, crd, manifest, widget, workload, write_files
from support.waiting import eventually

OLM = "operators.coreos.com"
MODES = ("OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces")


def may(resource):
    rule = {"apiGroups": [""], "resources": [resource], "verbs": ["list"]}
    return [{"serviceAccountName": "manager", "rules": [rule]}]


@pytest.fixture
def bundle(tmp_path, group):
    def write(version="1.0.0", modes=MODES, rights="secrets", notes=None, files=None, **spec):
        deployment = workload("manager", pod={"serviceAccountName": "manager"})["spec"]
        install = {
            "deployments": [{"name": "manager", "label": {"tier": "a"}, "spec": deployment}],
            "permissions": may(rights),
            "clusterPermissions": may("nodes"),
        }
        spec = {
            "version": version,
            "installModes": [{"type": mode, "supported": mode in modes} for mode in MODES],
            "install": {"strategy": "deployment", "spec": install},
            "customresourcedefinitions": {"owned": [{"name": f"widgets.{group}"}]},
        } | spec
        csv = manifest(
            "operators.coreos.com/v1alpha1",
            "ClusterServiceVersion",
            f"widgets.v{version}",
            "placeholder",
            metadata={"annotations": notes or {}},
            spec=spec,
        )
        package = {"operators.operatorframework.io.bundle.package.v1": "widgets"}
        shipped = {
            "manifests/csv.yaml": [csv],
            "manifests/others.yaml": [crd(group), config_map("settings", "built-here")],
            "metadata/annotations.yaml": [{"annotations": package}],
            "tests/scorecard/config.yaml": [{"kind": "Configuration"}],
        }
        return write_files(tmp_path / unique("bundle"), shipped | (files or {}))

    return write


def can_list(cluster, home, resource, namespace):
    account = f"--as=system:serviceaccount:{home}:manager"
    where = f"--namespace={namespace}"
    answer = cluster.kubectl("auth", "can-i", "list", resource, account, where, check=False)
    return answer.strip().endswith("yes")


def watched(cluster, home):
    template = cluster.get("apps/v1", "Deployment", "manager", home)["spec"]["template"]
    return template["metadata"]["annotations"]["olm.targetNamespaces"]


def test_a_bundle_is_installed_narrowed_and_removed(cluster, namespace, group, bundle):
    home, other = unique("home"), cluster.new_namespace()
    notes = {"operatorframework.io/suggested-namespace": home}
    options = {"name": "widgets", "wait": False, "src": bundle(notes=notes)}
    assert succeeds("operator", cluster, check_mode=True, **options)["changed"]
    succeeds("operator", cluster, **options)
    again = succeeds("operator", cluster, **options)
    assert (again["changed"], again["kept"]) == (False, [])
    assert watched(cluster, home) == ""
    assert cluster.get("v1", "ConfigMap", "settings", home)
    assert all(can_list(cluster, home, what, other) for what in ("secrets", "nodes", "namespaces"))
    users = cluster.apply(widget(group, "mine", namespace))

    options["src"] = bundle("1.1.0", rights="pods", notes=notes)
    succeeds("operator", cluster, target_namespaces=[namespace], **options)
    assert watched(cluster, home) == namespace
    rights = [can_list(cluster, home, "pods", each) for each in (home, namespace, other)]
    assert rights == [True, True, False]
    assert not can_list(cluster, home, "secrets", namespace)

    succeeds("operator", cluster, state="absent", **options)
    assert not cluster.list("rbac.authorization.k8s.io/v1", "Role", namespace)
    assert not cluster.get("apps/v1", "Deployment", "manager", home)
    assert cluster.refresh(users)


def test_it_watches_its_own_namespace_if_it_cannot_watch_all(cluster, namespace, bundle):
    result = succeeds("resources", cluster, src=bundle(modes=["OwnNamespace"]), namespace=namespace)
    assert watched(cluster, namespace) == namespace
    assert f"Namespace/{namespace}" not in actions(result)


def depends(type_, **value):
    needs = {"dependencies": [{"type": type_, "value": value}]}
    return {"files": {"metadata/dependencies.yaml": [needs]}}


GADGET = {"group": "absent.example.com", "version": "v1", "kind": "Gadget"}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"webhookdefinitions": [{"type": "ConversionWebhook", "generateName": "c.kb.io"}]},
            "the ConversionWebhook c.kb.io needs OLM",
        ),
        ({"apiservicedefinitions": {"owned": [GADGET]}}, "APIService v1.absent.example.com"),
        ({"nativeAPIs": [GADGET]}, "needs the kind Gadget in absent.example.com/v1"),
        (
            {"customresourcedefinitions": {"required": [GADGET | {"name": "gadgets.b.io"}]}},
            "needs the kind Gadget in b.io/v1",
        ),
        (depends("olm.gvk", **GADGET), "dependencies.yaml: dependencies[0]: needs the kind Gadget"),
        (depends("olm.package", packageName="etcd", version=">1"), "dependency etcd >1"),
        (
            {"notes": {"olm.properties": '[{"type": "olm.constraint", "value": {}}]'}},
            "(olm.constraint) needs OLM",
        ),
        ({"minKubeVersion": "1.100.0"}, "needs Kubernetes 1.100.0"),
        ({"modes": ["SingleNamespace"]}, "needs the install mode OwnNamespace"),
        ({"customresourcedefinitions": {"owned": [{"name": "a.b"}]}}, "lacks its own CRD a.b"),
        ({"install": {"spec": {"deployments": [{"name": "a"}]}}}, "[0].spec.template: missing"),
        ({"install": "deployment"}, "expected a map"),
        ({"files": {"manifests/csv.yaml": []}}, "one ClusterServiceVersion, not 0"),
    ],
)
def test_what_cannot_work_is_refused_by_name(cluster, namespace, bundle, changes, words):
    result = fails("operator", cluster, name="w", src=bundle(**changes), namespace=namespace)
    assert words in result["msg"]
    assert not result["changed"]


def test_a_dependency_may_come_from_the_cluster_or_another_source(cluster, namespace, bundle):
    provider = write_files(bundle() / "extra", {"crd.yaml": [crd("extra.example.com")]})
    src = bundle(
        nativeAPIs=[{"group": "", "version": "v1", "kind": "Pod"}],
        **depends("olm.gvk", group="extra.example.com", version="v1", kind="Widget"),
    )
    succeeds("resources", cluster, src=[src, provider], namespace=namespace, check_mode=True)


@pytest.fixture
def run_by_olm(cluster, namespace):
    """The objects that OLM keeps for an operator, by kind. Its finalizer is never cleared."""
    found = {}

    def add(obj, manager="catalog"):
        if obj["apiVersion"].startswith(OLM):
            definition, plural = crd(OLM, ["v1alpha1"]), f"{obj['kind'].lower()}s"
            definition["metadata"]["name"] = f"{plural}.{OLM}"
            definition["spec"]["names"] = {"kind": obj["kind"], "plural": plural}
            cluster.apply(definition)
        if csv := found.get("ClusterServiceVersion"):
            owner = {key: csv[key] for key in ("apiVersion", "kind")}
            owner |= {key: csv["metadata"][key] for key in ("name", "uid")}
            obj["metadata"] |= {"ownerReferences": [owner], "labels": {"olm.managed": "true"}}
        path = cluster.path(obj["apiVersion"], obj["kind"], None, namespace)
        found[obj["kind"]] = cluster.request("POST", f"{path}?fieldManager={manager}", obj)

    add(manifest(f"{OLM}/v1alpha1", "Subscription", "widgets", spec={"name": "widgets"}))
    cluster.patch(found["Subscription"], {"status": {"installedCSV": "v1"}}, subresource="status")
    metadata = {"finalizers": [f"{OLM}/csv-cleanup"], "annotations": {"olm.targetNamespaces": ""}}
    spec = {"install": {"spec": {"deployments": [{"name": "manager"}]}}}
    add(manifest(f"{OLM}/v1alpha1", "ClusterServiceVersion", "v1", metadata=metadata, spec=spec))
    add(manifest("rbac.authorization.k8s.io/v1", "Role", "olms"))
    add(config_map("state"))
    add(workload("manager", env=[{"name": "OPERATOR_CONDITION_NAME", "value": "v1"}]), "olm")
    yield found
    if cluster.refresh(csv := found["ClusterServiceVersion"]):
        cluster.patch(csv, {"metadata": {"finalizers": None}})


def test_an_interrupted_takeover_from_olm_finishes(cluster, namespace, bundle, run_by_olm):
    options = {"src": bundle(), "namespace": namespace, "wait": False}
    assert "is run by OLM" in fails("resources", cluster, force_conflicts=True, **options)["msg"]
    options["name"] = "widgets"
    assert "set force_conflicts" in fails("operator", cluster, **options)["msg"]
    forecast = succeeds("operator", cluster, force_conflicts=True, check_mode=True, **options)
    assert actions(forecast)["ClusterServiceVersion/v1"] == "deleted"
    assert cluster.refresh(run_by_olm["Subscription"])

    csv, deployment = run_by_olm["ClusterServiceVersion"], run_by_olm["Deployment"]
    fails("operator", cluster, force_conflicts=True, timeout=1, **options)
    assert cluster.refresh(csv)["metadata"]["deletionTimestamp"]
    assert can_list(cluster, namespace, "secrets", "default")
    # The collector takes up to 30 s to learn of a new kind.
    eventually(lambda: "orphan" not in cluster.refresh(csv)["metadata"]["finalizers"])
    cluster.patch(csv, {"metadata": {"finalizers": None}})

    succeeds("operator", cluster, **options)
    assert {kind for kind, obj in run_by_olm.items() if cluster.refresh(obj)} == {
        "Deployment",
        "ConfigMap",
    }
    ours = cluster.refresh(deployment)
    assert ours["metadata"]["uid"] == deployment["metadata"]["uid"]
    assert "ownerReferences" not in ours["metadata"]
    assert "olm.managed" not in ours["metadata"]["labels"]
    assert "env" not in ours["spec"]["template"]["spec"]["containers"][0]
    assert not succeeds("operator", cluster, **options)["changed"]


def test_a_label_that_a_later_olm_added_goes_too(cluster, namespace, bundle, run_by_olm):
    deployment = run_by_olm["Deployment"]
    cluster.patch(run_by_olm["ClusterServiceVersion"], {"metadata": {"finalizers": None}})
    cluster.patch(deployment, {"metadata": {"labels": None}})
    label = manifest("apps/v1", "Deployment", "manager", metadata={"labels": {"olm.managed": "1"}})
    cluster.apply(label, namespace, manager="olm-ownership-labeller")
    options = {"name": "widgets", "src": bundle(), "namespace": namespace, "wait": False}
    succeeds("operator", cluster, force_conflicts=True, **options)
    assert "olm.managed" not in cluster.refresh(deployment)["metadata"]["labels"]


def test_what_a_takeover_from_olm_would_lose_is_refused(cluster, namespace, bundle, run_by_olm):
    cluster.patch(run_by_olm["Subscription"], {"spec": {"config": {"env": [{"name": "PROXY"}]}}})
    install = {"spec": {"deployments": [{"name": "manager"}, {"name": "helper"}]}}
    changes = {
        "metadata": {"annotations": {"olm.targetNamespaces": "shop"}},
        "spec": {"install": install, "webhookdefinitions": [{"type": "ConversionWebhook"}]},
    }
    cluster.patch(run_by_olm["ClusterServiceVersion"], changes)
    result = fails(
        "operator", cluster, name="w", src=bundle(), namespace=namespace, force_conflicts=True
    )
    for words in ("spec.config", "Deployment helper", "webhooks", "target_namespaces: [shop]"):
        assert words in result["msg"]
    assert all(map(cluster.refresh, run_by_olm.values()))
