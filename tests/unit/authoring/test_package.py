"""`trimtab package`: where rights go, what the real helm makes of a chart, and whose files win."""

import json
import subprocess

import pytest
import yaml

from trimtab.errors import TrimtabError
from trimtab.model.rights import Permission, Scope, Sort, Use
from trimtab.model.rights_file import RightsFile
from trimtab.tools.package.scopes import split_by_scope
from trimtab.tools.sandbox.binaries import install

TEXT = '{{ fail "x" }} {{{ <no value>\n---\n`$` }}'


def package(scaffold, *more):
    out = scaffold.folder / "dist"
    forms = (f"--chart={out}/chart", f"--bundle={out}/bundle", f"--manifests={out}/all.yaml")
    return scaffold.run("package", "--image=example.com/a:1", "--version=v1.2.3", *forms, *more)


def load(*files):
    return [each for file in files for each in yaml.safe_load_all(file.read_text()) if each]


def helm(scaffold, *arguments):
    command = [install("helm-4", ["kubernetes-helm 4.*"]) / "helm", *arguments, "dist/chart"]
    done = subprocess.run(command, cwd=scaffold.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def rendered(scaffold, *values):
    text = helm(scaffold, "template", "--namespace=123", *(f"--set={each}" for each in values))
    return list(filter(None, yaml.safe_load_all(text)))


def holders(objects, resource):
    """Return the namespaces of the roles that name a resource. A ClusterRole's is *."""
    return sorted(
        {
            "*" if obj["kind"] == "ClusterRole" else obj["metadata"].get("namespace", "")
            for obj in objects
            if any(resource in rule["resources"] for rule in obj.get("rules", ()))
        }
    )


def one(objects, kind):
    (found,) = [each for each in objects if each["kind"] == kind]
    return found


def container(objects):
    return one(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]


def test_the_chart_s_values(kustomized):
    kustomized.declare({"text": {"description": TEXT, "choices": [TEXT]}})
    kustomized.run("generate")
    package(kustomized)
    helm(kustomized, "lint", "--strict")
    plain = rendered(kustomized)
    crd = one(plain, "CustomResourceDefinition")
    assert crd["spec"] == kustomized.read("config/crd.yaml")["spec"]
    assert crd["metadata"]["annotations"] == {"helm.sh/resource-policy": "keep"}
    assert (holders(plain, "sites"), holders(plain, "leases")) == (["*"], ["123"])
    assert "site-operator-system" not in str(plain)
    assert "shards" not in str(container(plain)["args"])

    values = (
        "image=b:2",
        "replicas=3",
        "shards=8",
        "resources.limits.cpu=4",
        "watchNamespaces={a,no}",
    )
    chosen = rendered(kustomized, *values)
    assert (holders(chosen, "configmaps"), holders(chosen, "tokenreviews")) == (["a", "no"], ["*"])
    assert one(chosen, "Deployment")["spec"]["replicas"] == 3
    found = container(chosen)
    assert (found["image"], found["args"][-1]) == ("b:2", "--shards=8")
    assert found["resources"]["limits"] == {"cpu": 4, "memory": "1Gi"}
    assert {"name": "WATCH_NAMESPACE", "value": "a,no"} in found["env"]


def test_replicas_bring_an_election_and_a_cluster_scoped_kind_its_rights(kustomized):
    kustomized.replace("config/operator.yaml", "- --leader-elect\n", "- --relay=false\n")
    kustomized.replace("config/rbac.yaml", "[leases]", "[others]")
    kustomized.replace("config/crd.yaml", "Namespaced", "Cluster")
    package(kustomized)
    assert holders(rendered(kustomized), "leases") == []
    several = rendered(kustomized, "replicas=2", "watchNamespaces={a}")
    assert "--leader-elect" in container(several)["args"]
    assert (holders(several, "leases"), holders(several, "configmaps")) == (["123"], ["*"])


def test_operator_sdk_s_layout_and_its_leases(kustomized):
    base = {"kind": "ClusterServiceVersion", "spec": {"displayName": "Mine", "version": "0.0.0"}}
    kustomized.as_operator_sdk()
    kustomized.write("config/manifests/bases/shop.clusterserviceversion.yaml", json.dumps(base))
    package(kustomized)
    manifests = load(kustomized.folder / "dist/all.yaml")
    assert (holders(manifests, "leases"), holders(manifests, "sites")) == (["shop-system"], ["*"])
    assert container(manifests)["image"] == "example.com/a:1"
    bundle = load(*(kustomized.folder / "dist/bundle/manifests").iterdir())
    csv = one(bundle, "ClusterServiceVersion")
    assert (csv["metadata"]["name"], csv["spec"]["displayName"]) == ("shop.v1.2.3", "Mine")
    assert holders(bundle, "leases") == [""]
    assert "leases" not in str(csv["spec"]["install"])

    kustomized.append("roles/site/tasks/main.yml", "- k8s: {kind: Lease}\n")
    package(kustomized)
    assert holders(load(kustomized.folder / "dist/all.yaml"), "leases") == ["*"]


def test_recorded_rights_replace_the_project_s(kustomized):
    rules = [{"apiGroups": [""], "resources": [r], "verbs": ["get"]} for r in ("pods", "secrets")]
    metadata = {"annotations": {"trimtab/own-namespace-rules": json.dumps(rules[1:])}}
    kustomized.write(
        "r.yaml", json.dumps({"kind": "ClusterRole", "metadata": metadata, "rules": rules})
    )
    package(kustomized, f"--rights={kustomized.folder}/r.yaml")
    objects, home = load(kustomized.folder / "dist/all.yaml"), ["site-operator-system"]
    expected = {"pods": ["*"], "events": ["*"], "secrets": home, "leases": home, "configmaps": []}
    assert {name: holders(objects, name) for name in expected} == expected
    secrets = [r for o in objects for r in o.get("rules", ()) if r["resources"] == ["secrets"]]
    assert [rule["verbs"] for rule in secrets if "resourceNames" not in rule] == [["get"]]

    role = json.loads((kustomized.folder / "r.yaml").read_text())
    role["metadata"]["name"], role["apiVersion"] = "recorded", "rbac.authorization.k8s.io/v1"
    kustomized.append("config/rbac.yaml", f"---\n{json.dumps(role)}\n")
    kustomized.replace(
        "config/rbac.yaml", "ClusterRole\n  name: site-operator", "ClusterRole\n  name: recorded"
    )
    package(kustomized)
    objects = load(kustomized.folder / "dist/all.yaml")
    assert (holders(objects, "pods"), holders(objects, "secrets")) == (["*"], home)


def test_an_operator_of_one_namespace_keeps_what_it_used_outside(kustomized):
    watched = "{name: WATCH_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}"
    kustomized.replace("config/operator.yaml", " env:\n", f" env:\n            - {watched}\n")
    uses = [
        Use(Permission("get", "", "pods"), Sort.TASK, "Look", Scope.RESOURCE, "shop"),
        Use(Permission("get", "", "services"), Sort.TASK, "Ask", Scope.OTHER, "kube-system"),
        Use(Permission("list", "", "endpoints"), Sort.TASK, "Count", Scope.CLUSTER),
    ]
    kustomized.write("r.yaml", RightsFile().text_with(uses))
    out = kustomized.folder / "dist"
    forms = (f"--chart={out}/chart", f"--manifests={out}/all.yaml", f"--rights={out.parent}/r.yaml")
    kustomized.run("package", "--image=example.com/a:1", "--version=1.0.0", *forms)
    for objects, home in (
        (load(out / "all.yaml"), "site-operator-system"),
        (rendered(kustomized), "123"),
    ):
        expected = {"pods": [home], "services": ["kube-system"], "endpoints": ["*"]}
        assert {name: holders(objects, name) for name in expected} == expected


def test_a_rerun_follows_the_project_and_spares_edits(kustomized):
    kustomized.run("add", "--kind=Backup", "--group=apps.example.com")
    package(kustomized)
    first = kustomized.snapshot()
    assert (package(kustomized).stdout, kustomized.snapshot()) == ("", first)

    kustomized.write("dist/chart/templates/mine.yaml", "# mine")
    kustomized.replace("dist/chart/values.yaml", "replicas: 1", "replicas: 2")
    edited = kustomized.snapshot()
    with pytest.raises(TrimtabError, match=r"were edited .*/values.yaml\."):
        package(kustomized, "--version=2.0.0")
    assert kustomized.snapshot() == edited

    kustomized.replace("config/kustomization.yaml", "  - crd-backup.yaml\n", "")
    kustomized.write("watches.yaml", yaml.safe_dump(kustomized.read("watches.yaml")[:1]))
    assert package(kustomized, "--force").stdout.count("backups.yaml (deleted)") == 2
    assert (kustomized.folder / "dist/chart/templates/mine.yaml").exists()


@pytest.mark.parametrize(
    ("argument", "resource", "said"),
    [
        ("--version=1.2", "", "not a semantic version"),
        ("--image={{ x }}", "", "not an image"),
        ("--channel=a b", "", "--channel"),
        ("--force", "https://127.0.0.1:1/base.yaml", "offline"),
        ("--force", "job.yaml", "OLM does not install the Job a"),
    ],
)
def test_a_refusal_writes_nothing(kustomized, argument, resource, said):
    kustomized.write("config/job.yaml", "{apiVersion: batch/v1, kind: Job, metadata: {name: a}}")
    if resource:
        kustomized.replace("config/kustomization.yaml", "- crd.yaml", f"- crd.yaml\n  - {resource}")
    with pytest.raises(TrimtabError, match=said):
        package(kustomized, argument)
    assert not (kustomized.folder / "dist").exists()


@pytest.mark.parametrize(
    ("group", "resources", "local", "wide"),
    [
        ("", "pods/log nodes/proxy", "pods/log", "nodes/proxy"),
        ("apps", "*", "*", ""),
        ("rbac.authorization.k8s.io", "*", "*", "clusterrolebindings clusterroles"),
        ("unknown.example.com", "things", "", "things"),
        ("*", "*", "", "*"),
    ],
)
def test_only_what_is_known_to_be_namespaced_goes_into_a_role(group, resources, local, wide):
    found = split_by_scope([{"apiGroups": [group], "resources": resources.split()}], [])
    names = [[name for rule in rules for name in rule["resources"]] for rules in found]
    assert names[0] == local.split()
    assert [
        name for name in names[1] if not name.endswith(("/status", "/finalizers"))
    ] == wide.split()
