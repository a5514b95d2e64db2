"""Release payloads, read as the cluster-version operator reads them."""

import pytest

from support.cluster import unique
from support.collection import fails, succeeds
from support.collection_objects import config_map, crd, manifest, write_files

USUAL = {"include.release.openshift.io/self-managed-high-availability": "true"}
HOSTED = {"include.release.openshift.io/ibm-cloud-managed": "true"}
SET, GATE = "release.openshift.io/feature-set", "release.openshift.io/feature-gate"
CAPABILITY = "capability.openshift.io/name"
CONFIG = "config.openshift.io/v1"

VARIANTS = {
    "usual": USUAL,
    "hosted": HOSTED,
    "bare": {},
    "stable": USUAL | {SET: "Default"},
    "preview": USUAL | HOSTED | {SET: "CustomNoUpgrade,TechPreviewNoUpgrade"},
    "gated": USUAL | {GATE: "Sails"},
    "ungated": USUAL | {GATE: "-Sails"},
    "console": USUAL | HOSTED | {CAPABILITY: "Console"},
    "both": USUAL | HOSTED | {CAPABILITY: "Console+Insights"},
    "future": USUAL | {"release.openshift.io/major-version": "5"},
}


def annotated(name, annotations):
    return manifest("v1", "ConfigMap", name, metadata={"annotations": annotations})


def payload(folder, variants, file="0000_10_demo_a.yaml"):
    return write_files(folder, {file: [annotated(*variant) for variant in variants.items()]})


def installed(cluster, namespace, src, module="operator", **options):
    options |= {"name": "demo"} if module == "operator" else {}
    succeeds(module, cluster, src=src, namespace=namespace, **options)
    names = {obj["metadata"]["name"] for obj in cluster.list("v1", "ConfigMap", namespace)}
    return " ".join(name for name in VARIANTS if name in names)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "usual stable ungated console both"),
        ({"module": "resources"}, "usual stable ungated console both"),
        ({"profile": "ibm-cloud-managed", "capabilities": ["Console"]}, "hosted console"),
        (
            {"feature_set": "TechPreviewNoUpgrade", "feature_gates": ["Sails"], "capabilities": []},
            "usual preview gated",
        ),
    ],
)
def test_options_choose_the_variants(cluster, namespace, tmp_path, options, expected):
    assert installed(cluster, namespace, payload(tmp_path, VARIANTS), **options) == expected


def test_a_payload_without_profiles_is_not_filtered_by_profile(cluster, namespace, tmp_path):
    src = payload(tmp_path, {"bare": {}, "preview": {SET: "TechPreviewNoUpgrade"}})
    assert installed(cluster, namespace, src) == "bare"


@pytest.mark.parametrize(
    ("module", "expected"), [("operator", "usual bare"), ("resources", "usual hosted bare")]
)
def test_ordinary_manifests_need_no_profile(cluster, namespace, tmp_path, module, expected):
    src = payload(tmp_path, {"bare": {}, "usual": USUAL, "hosted": HOSTED}, "app.yaml")
    assert installed(cluster, namespace, src, module) == expected


def test_a_choice_that_leaves_nothing_is_refused(cluster, namespace, tmp_path):
    options = {"name": "a", "namespace": namespace, "src": payload(tmp_path, {"a": HOSTED})}
    assert "not for the profile self-managed" in fails("operator", cluster, **options)["msg"]
    assert "it has ibm-cloud-managed" in fails("operator", cluster, profile="ibm", **options)["msg"]


@pytest.fixture
def openshift(other_cluster):
    """A cluster of its own with OpenShift's kinds, since their group's name cannot be varied."""
    definitions = []
    for kind in ("ClusterOperator", "ClusterVersion", "FeatureGate", "Infrastructure"):
        definition = crd("config.openshift.io", scope="Cluster")
        definition["metadata"]["name"] = f"{kind.lower()}s.config.openshift.io"
        definition["spec"]["names"] = {"kind": kind, "plural": f"{kind.lower()}s"}
        definitions.append(definition)
    succeeds("resources", other_cluster, definition=definitions)
    yield other_cluster
    other_cluster.kubectl("delete", "crd", *(each["metadata"]["name"] for each in definitions))


def report(cluster, kind, name, status, **content):
    obj = cluster.apply(manifest(CONFIG, kind, name, **content))
    cluster.patch(obj, {"status": status}, subresource="status")


@pytest.mark.slow
def test_the_cluster_chooses_what_the_options_leave_open(openshift, tmp_path):
    namespace, src = openshift.new_namespace(), payload(tmp_path, VARIANTS)
    gates = {"featureGates": [{"version": "5.0.1", "enabled": [{"name": "Sails"}]}]}
    report(openshift, "FeatureGate", "cluster", gates, spec={"featureSet": "CustomNoUpgrade"})
    status = {"desired": {"version": "5.0.1"}, "capabilities": {"enabledCapabilities": ["Console"]}}
    report(openshift, "ClusterVersion", "version", status)
    assert installed(openshift, namespace, src) == "usual preview gated console future"

    report(openshift, "Infrastructure", "cluster", {"controlPlaneTopology": "External"})
    assert installed(openshift, namespace, src) == "hosted preview console"

    now_optional = payload(tmp_path, {"bare": HOSTED, "hosted": HOSTED | {CAPABILITY: "Insights"}})
    assert installed(openshift, namespace, now_optional) == "hosted bare"

    kubeconfig = openshift.kubeconfig_for(openshift.new_account(namespace), tmp_path / "config")
    options = {"src": src, "namespace": namespace, "kubeconfig": kubeconfig}
    assert "set the option profile" in fails("resources", openshift, **options)["msg"]


def test_an_interrupted_install_goes_on_but_an_upgrade_waits_at_its_level(openshift, tmp_path):
    namespace, name = openshift.new_namespace(), unique("demo")
    options = {"name": name, "namespace": namespace, "src": tmp_path, "timeout": 1}

    def release(version, *later):
        status = {"versions": [{"name": "operator", "version": version}]}
        files = {
            "0000_10_demo_operator.yaml": [
                manifest(CONFIG, "ClusterOperator", name, status=status)
            ],
            "0000_20_demo_later.yaml": [config_map(each, version=version) for each in later],
        }
        write_files(tmp_path, files)
        return status

    def later_version():
        return openshift.get("v1", "ConfigMap", "needed", namespace)["data"]["version"]

    release("1")
    fails("operator", openshift, **options)  # As if it had stopped after the first level.
    status = release("1", "needed")
    assert "ClusterOperator" in fails("operator", openshift, **options)["msg"]
    assert later_version() == "1"
    conditions = [{"type": "Available", "status": "True"}]
    report(openshift, "ClusterOperator", name, status | {"conditions": conditions})
    succeeds("operator", openshift, **options | {"timeout": 60})

    release("2", "needed")
    for _ in range(2):
        assert "at version 2" in fails("operator", openshift, **options)["msg"]
        assert later_version() == "1"
