import pytest
import yaml

from trimtab.errors import TrimtabError
from trimtab.model.rights import RBAC, Permission, Scope, Sort, Use
from trimtab.model.rights_file import RightsFile


def task(verbs, resource, group="", sort=Sort.TASK, scope=Scope.RESOURCE, namespace="shop", **more):
    permissions = (Permission(verb, group, resource, **more) for verb in verbs.split())
    return [Use(each, sort, "Apply it", scope, namespace) for each in permissions]


def rule(verbs, resources, group="", **more):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split(), **more}


AS_SCAFFOLDED = task("get list watch create patch delete", "configmaps") + task("get", "events")
GRANT = task("get", "*", "batch", Sort.GRANT)


def compare(scaffold, uses, rules=(), namespace=None):
    """Add rules for the scaffold's account, and return what is said beside the record."""
    kind, metadata = (
        "Role" if namespace else "ClusterRole",
        {"name": "more", "namespace": namespace},
    )
    role = {"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": metadata, "rules": list(rules)}
    binding = {
        "apiVersion": f"{RBAC}/v1",
        "kind": f"{kind}Binding",
        "metadata": dict(metadata),
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": "more"},
        "subjects": [{"kind": "Group", "name": "system:serviceaccounts"}],
    }
    scaffold.append("config/rbac.yaml", "---\n" + yaml.safe_dump_all([role, binding]))
    return said(scaffold, AS_SCAFFOLDED + uses)


def said(scaffold, uses):
    scaffold.write("rights.yaml", RightsFile().text_with(uses))
    findings = scaffold.findings(rights=scaffold.folder / "rights.yaml")
    return [
        f"{f.severity}: {f.message} {f.remedy}" for f in findings if f.check.startswith("rights")
    ]


@pytest.mark.parametrize(
    ("uses", "rules", "expected"),
    [
        ([], [], []),
        (
            task("get patch", "deployments", "apps"),
            [rule("get delete", "deployments", "apps")],
            [
                (
                    "error",
                    'patch deployments.apps cluster-wide, which it needs for the task "Apply it"',
                ),
                ("warning", "may delete deployments.apps, beyond"),
            ],
        ),
        (task("get", "pods/log"), [rule("*", "*/log")], [("warning", "was used: get pods/log")]),
        (
            task("get", "pods"),
            [rule("get", "pods", resourceNames=["a"])],
            [("warning", "may for a")],
        ),
        (
            task("create", "pods"),
            [rule("create", "pods", resourceNames=["a"])],
            [("error", "create")],
        ),
        (GRANT, [rule("get", "*", "batch")], []),
        (GRANT, [rule("get", "jobs", "batch")], [("error", "to grant it in the task")]),
        (GRANT, [rule("escalate bind", "roles", RBAC)], []),
        (task("bind", "clusterroles", RBAC, name="view"), [], [("warning", "Holding every right")]),
        (task("create", "selfsubjectaccessreviews", "authorization.k8s.io"), [], []),
        (
            task("get", "", scope=Scope.CLUSTER, namespace="", url="/logs/a"),
            [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}],
            [("error", 'nonResourceURLs: ["/logs/a"]'), ("warning", "get /metrics")],
        ),
        ([], [rule("list", "leases", "coordination.k8s.io")], [("warning", "Move that to a Role")]),
    ],
)
def test_what_is_lacking_and_what_goes_beyond(scaffold, uses, rules, expected):
    found = sorted(compare(scaffold, uses, rules))
    assert len(found) == len(expected), found
    for text, (severity, words) in zip(found, expected, strict=True):
        assert text.startswith(severity) and words in text, text


@pytest.mark.parametrize(("scope", "enough"), [(Scope.OTHER, True), (Scope.RESOURCE, False)])
def test_a_role_in_one_namespace_does_not_serve_resources_in_all(scaffold, scope, enough):
    scaffold.replace("config/kustomization.yaml", "namespace:", "# namespace:")
    found = compare(scaffold, task("get", "pods", scope=scope), [rule("get", "pods")], "shop")
    assert (not found) == enough, found


def test_with_no_deployment_the_newest_bundle_counts(scaffold):
    for name in ("kustomization", "operator"):
        (scaffold.folder / f"config/{name}.yaml").unlink()
    for version, resource in (("1.9.0", "nodes"), ("1.10.0", "pods")):
        install = {"spec": {"clusterPermissions": [{"rules": [rule("get", resource)]}]}}
        bundle = {"apiVersion": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion"}
        bundle["spec"] = {"version": version, "install": install}
        scaffold.write(f"manifests/{version}.yaml", yaml.safe_dump(bundle))
    [lack] = said(scaffold, task("get list", "pods"))
    assert lack.startswith("error: The operator may not list pods")


@pytest.mark.parametrize("text", [None, "", "kind: Role\n", "a: [\n"])
def test_a_file_that_is_no_record_is_an_error(scaffold, text):
    if text is not None:
        scaffold.write("rights.yaml", text)
    with pytest.raises(TrimtabError, match="--rights"):
        scaffold.findings(rights=scaffold.folder / "rights.yaml")
