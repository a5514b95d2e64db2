"""Each mistake gives one finding, on the right line, and a sound variation gives none."""

import pytest

from trimtab.tools.check.image import Image
from trimtab.tools.check.manifests import Manifest
from trimtab.tools.check.workload import Workload

WATCHES, CRD = "watches.yaml", "config/crd.yaml"
RBAC, POD = "config/rbac.yaml", "config/operator.yaml"
SPARE_FLAG = "--metrics-require-rbac"
PRESERVE = "              x-kubernetes-preserve-unknown-fields: true\n"
FINALIZER = "  finalizer: {name: example.com/clean, vars: {state: absent}}\n  markUnsafe"
LEASE_VERBS = "[get, list, create, update, patch, delete]"
ENV = "          env:\n"

# The file and an edit to it; then severity, file, text on the line, and text in the finding.
MISTAKES = [
    (WATCHES, "role: site", "role: sit", ("error", WATCHES, "role: sit", "Create roles/sit,")),
    (WATCHES, "role: site", "playbook: a.yml", ("error", WATCHES, "a.yml", "no playbook")),
    (WATCHES, "  kind", "\tkind", ("error", WATCHES, "kind", "Use spaces")),
    (WATCHES, "Resources: true", "Resources: 7", ("error", WATCHES, ": 7", "true or false")),
    (WATCHES, "markUnsafe", "markUnsave", ("error", WATCHES, "markUnsave", "mean markUnsafe")),
    (WATCHES, "version: v1", "version: v2", ("error", CRD, "versions:", "CRD serves v1")),
    (WATCHES, "kind: Site", "kind: site", ("error", WATCHES, "kind:", "Write the kind as Site")),
    (WATCHES, "  markUnsafe", FINALIZER, ("error", RBAC, "rules:", "may not patch sites ")),
    (CRD, "served: true", "served: false", ("error", CRD, "versions:", "serves nothing")),
    (CRD, "status: {}", "scale: {}", ("error", CRD, "name: v1", "no status subresource")),
    (CRD, "k8s.io/v1", "k8s.io/v1beta1", ("error", CRD, "apiVersion", "Convert it")),
    (CRD, PRESERVE, "", ("error", CRD, "status:", "prunes status.conditions")),
    (RBAC, "[get, list, watch]", "[get, list]", ("error", RBAC, "rules:", "verbs: [watch]")),
    (RBAC, "[sites/status]", "[site/status]", ("error", RBAC, "rules:", "patch sites/status")),
    (RBAC, "[events]", "[pods]", ("warning", RBAC, "rules:", "create, patch events")),
    (RBAC, LEASE_VERBS, "[get, list, create, patch, delete]", ("error", RBAC, "rules:", "to lead")),
    (RBAC, LEASE_VERBS, "[get, create, update]", ("warning", RBAC, "rules:", "trimtab logs")),
    (RBAC, "[tokenreviews]", "[]", ("error", RBAC, "rules:", "--metrics-require-rbac")),
    (POD, "Name: site-operator", "Name: other", ("warning", POD, "other", "no rules")),
    (POD, "Seconds: 35", "Seconds: 31", ("warning", POD, ": 31", "to 32 or more")),
    (POD, "Seconds: 35", 'Seconds: "35"', ("error", POD, "35", "Remove the quotes")),
    (POD, "timeout=30s", "timeout=1m", ("warning", POD, ": 35", "to 62 or more")),
    (POD, "timeout=30s", "timeout=30", ("error", POD, "timeout=30", "would not start")),
    (POD, SPARE_FLAG, "--mark-unsave", ("error", POD, "unsave", "--mark-unsafe")),
    (POD, SPARE_FLAG, "--help", ("error", POD, "--help", "would not start")),
    (POD, SPARE_FLAG, "4", ("error", POD, "args:", "not text")),
    (POD, SPARE_FLAG, '"false"', ("warning", POD, "false", "is ignored")),
    (POD, "--metrics-secure", "--zap-devel", ("error", POD, "require-rbac", "--metrics-secure")),
]

SOUND = [
    (WATCHES, "role: site", "role: /opt/ansible/roles/site"),
    (WATCHES, "role: site", "role: ${HOME}/roles/site"),
    (RBAC, "verbs: [patch]", "verbs: [update]"),
    (RBAC, "[sites/status]", '["*/status"]'),
    (RBAC, "[apps.example.com]\n    resources: [sites]", '["*"]\n    resources: ["*"]'),
    (POD, "Seconds: 35", "Seconds: 32"),
    (POD, SPARE_FLAG, "--shards=4"),
    (POD, "replicas: 1", "replicas: 3"),
    (POD, "timeout=30s", "timeout=$(FROM_A_CONFIGMAP)"),
    (POD, SPARE_FLAG, "--watches-file=/opt/ansible/watches.yaml"),
    (
        POD,
        "          args:",
        "          command: [/start.sh]\n          args:\n            - --own",
    ),
]


@pytest.mark.parametrize(("file", "old", "new", "expected"), MISTAKES, ids=lambda v: str(v)[:30])
def test_mistake(scaffold, file, old, new, expected):
    scaffold.replace(file, old, new)
    scaffold.expect(expected)


@pytest.mark.parametrize(("file", "old", "new"), SOUND)
def test_sound_variation(scaffold, file, old, new):
    scaffold.replace(file, old, new)
    scaffold.expect()


def test_a_warning_stays_one_beside_an_error(scaffold):
    scaffold.replace(WATCHES, "markUnsafe", "reviewed")
    scaffold.append(WATCHES, "- {version: v1, role: site}\n")
    scaffold.expect(
        ("warning", WATCHES, "reviewed", "unknown"), ("error", WATCHES, "role", "kind: missing")
    )


def test_a_kind_that_cannot_exist(scaffold):
    scaffold.replace(WATCHES, "kind: Site", "kind: Site.")
    scaffold.expect(("error", WATCHES, "kind:", "No kind can be called 'Site.'"))


def test_several_replicas_need_an_election(scaffold):
    scaffold.replace(POD, "replicas: 1", "replicas: 2")
    scaffold.replace(POD, "--leader-elect\n", "--leader-elect=false\n")
    scaffold.expect(("error", POD, "replicas", "Add --leader-elect"))


def test_a_status_that_is_not_managed_needs_nothing(scaffold):
    scaffold.replace(WATCHES, "markUnsafe: true", "manageStatus: false")
    scaffold.replace(CRD, "status: {}", "scale: {}")
    scaffold.replace(RBAC, "[sites/status]", "[]")
    scaffold.expect()


def test_kinds_that_the_project_does_not_define(scaffold):
    scaffold.append(WATCHES, "- {version: v1, kind: Secret, role: site, manageStatus: false}\n")
    scaffold.append(WATCHES, "- {group: other.example, version: v1, kind: Mouse, role: site}\n")
    scaffold.expect(
        ("error", RBAC, "rules:", "get, list, watch secrets"),
        ("warning", RBAC, "rules:", "to watch Mouse"),
        ("warning", WATCHES, "Mouse", "no CRD"),
    )


@pytest.mark.parametrize(
    ("variable", "is_enough"),
    [
        ("valueFrom: {fieldRef: {fieldPath: metadata.namespace}}", True),
        ("valueFrom: {configMapKeyRef: {name: a, key: b}}", True),
        ("value: site-operator-system", True),
        ("value: elsewhere", False),
        ("value: ''", False),
    ],
)
def test_a_role_binding_covers_one_namespace(scaffold, variable, is_enough):
    scaffold.replace(RBAC, "kind: ClusterRoleBinding", "kind: RoleBinding")
    scaffold.replace(POD, "--metrics-require-rbac", "--relay=false")
    scaffold.replace(POD, ENV, f"{ENV}            - {{name: WATCH_NAMESPACE, {variable}}}\n")
    errors = [each.message for each in scaffold.findings() if each.severity == "error"]
    assert len(errors) == (0 if is_enough else 2), errors


def test_the_entrypoint_gives_arguments_too(scaffold):
    entrypoint = 'ENTRYPOINT ["/tini", "--", "ansible-operator", "run", \\\n  "--period=0s"]\n'
    scaffold.append("Containerfile", entrypoint)
    scaffold.expect(("error", "Containerfile", "ENTRYPOINT", "--period"))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_files_as_windows_saves_them(scaffold, save):
    scaffold.replace(POD, "Seconds: 35", "Seconds: 10")
    clean = scaffold.findings()
    for file in [*scaffold.folder.rglob("*.yaml"), scaffold.folder / "Containerfile"]:
        file.write_bytes(save(file.read_text()))
    assert scaffold.findings() == clean != []


def test_skipping_needs_its_key(scaffold):
    scaffold.replace("config/rbac.yaml", "[trimtab-receipts]", "[another]")
    scaffold.expect(("warning", "config/rbac.yaml", "rules", "resourceNames: [trimtab-receipts]"))


def test_a_sidecar_for_the_logs_is_not_the_operator():
    watched = [{"name": "WATCH_NAMESPACE", "value": "shop"}]
    pod = {"containers": [{"name": "ansible"}, {"name": "operator", "env": watched}]}
    deployment = Manifest({"kind": "Deployment", "spec": {"template": {"spec": pod}}})
    assert Workload.find([deployment]).container["name"] == "operator"


@pytest.mark.parametrize("source", ["needs", "needs/requirements.yml"])
def test_requirements_are_found_where_the_containerfile_takes_them(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "needs").mkdir()
    (tmp_path / "needs/requirements.yml").write_text("collections: [some.tools]")
    (tmp_path / "Containerfile").write_text(f"FROM trimtab\nCOPY {source} ${{HOME}}/\n")
    assert list(Image.read().requirements) == ["some.tools"]
