"""`trimtab add`, on our layout and on operator-sdk's."""

import difflib
import shutil

import pytest

from trimtab.errors import TrimtabError

BACKUP = ("--kind=Backup", "--group=apps.example.com")


def add(scaffold, *arguments):
    """Return the new files, having seen that the others only gained lines."""
    before = scaffold.snapshot()
    assert scaffold.run("add", *arguments).exit_code == 0
    after = scaffold.snapshot()
    for name, data in before.items():
        steps = difflib.SequenceMatcher(None, data.splitlines(), after[name].splitlines())
        assert {step[0] for step in steps.get_opcodes()} <= {"equal", "insert"}, name
    return sorted(after.keys() - before.keys())


def test_our_layout(kustomized):
    kustomized.replace("Containerfile", "roles/ ${HOME}/roles/", "roles/site ${HOME}/roles/site")
    assert add(kustomized, "--kind=No", "--group=1.5", "--plural=on") == [
        "config/crd-no.yaml",
        "molecule/default/tasks/no_test.yml",
        "roles/no/defaults/main.yml",
        "roles/no/meta/argument_specs.yml",
        "roles/no/tasks/main.yml",
        "sample-no.yaml",
    ]
    watch = kustomized.read("watches.yaml")[1]
    assert (watch["kind"], watch["skipUnchanged"]) == ("No", True)
    assert kustomized.findings() == []
    assert kustomized.run("generate", "--check").exit_code == 0


def test_operator_sdk_s_layout(kustomized):
    added = add(kustomized.as_operator_sdk(), "--kind=Backup", "--group=data")
    assert added[:3] == [
        "config/crd/bases/data.example.com_backups.yaml",
        "config/samples/data_v1alpha1_backup.yaml",
        "molecule/default/tasks/backup_test.yml",
    ]
    for file in ("watches.yaml", "config/rbac/role.yaml", "config/crd/kustomization.yaml"):
        assert "+kubebuilder" in (kustomized.folder / file).read_text().splitlines()[-1]
    assert "# reconcilePeriod: 1m\n- group" in (kustomized.folder / "watches.yaml").read_text()
    project = kustomized.read("PROJECT")
    assert (project["multigroup"], project["resources"][1]["group"]) == (True, "data")
    assert "kubernetes.core.k8s" in kustomized.read("roles/backup/tasks/main.yml")[0]
    assert kustomized.findings() == []


@pytest.mark.parametrize("listed", ["", "../crd, "])
def test_operator_sdk_s_first_kind(kustomized, listed):
    shutil.rmtree(kustomized.as_operator_sdk().folder / "config/crd")
    kustomized.write("watches.yaml", "---\n# +kubebuilder:scaffold:watch\n")
    kustomized.replace("config/default/kustomization.yaml", "../crd, ", listed)
    assert kustomized.run("add", *BACKUP).exit_code == 0
    assert "../crd" in kustomized.read("config/default/kustomization.yaml")["resources"]
    assert kustomized.findings() == []


def test_a_project_from_before_argument_specs_and_skipping(kustomized):
    (kustomized.folder / "roles/site/meta/argument_specs.yml").unlink()
    kustomized.replace("watches.yaml", "skipUnchanged: true", "")
    kustomized.replace("config/rbac.yaml", "[secrets]", "[others]")
    add(kustomized, *BACKUP)
    assert kustomized.findings() == []
    assert "Site is passed over" in kustomized.run("generate", "--check").stderr


def test_a_role_that_exists_is_used_if_it_is_named(scaffold):
    assert "roles" not in str(add(scaffold, *BACKUP, "--role=site"))
    assert "defaultsFrom" in (scaffold.folder / "config/crd-backup.yaml").read_text()


@pytest.mark.parametrize(
    ("obstacle", "arguments", "said"),
    [
        ("other", ["--kind=SITE"], "already watches"),
        ("other", ["--plural=sites"], "already has the name sites"),
        ("other", ["--kind=backup"], "--kind: "),
        ("other", ["--role=../x"], "--role: "),
        ("roles/backup/README", [], "--role backup"),
        ("sample-backup.yaml", [], "these exist: sample-backup.yaml"),
        ("molecule/default/tasks", [], "backup_test.yml"),
        ("molecule/default/verify.yml", [], "verify.yml:"),
    ],
)
def test_a_refusal_changes_nothing(scaffold, obstacle, arguments, said):
    scaffold.write(obstacle, "[mine")
    before = scaffold.snapshot()
    with pytest.raises(TrimtabError, match=said):
        scaffold.run("add", *BACKUP, *arguments)
    assert scaffold.snapshot() == before
