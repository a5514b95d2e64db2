"""docs/writing-an-operator.md, from an empty folder to pods on the real node."""

import re
import shutil
from importlib.resources import files

import psutil
import pytest
import yaml

from support.charts import Helm
from support.collection import ROOT, run_tool, succeeds
from support.operator import is_alive
from support.waiting import eventually

NAME, GROUP = "story-operator", "story.example.com"
HOME, IMAGE = f"{NAME}-system", f"localhost/{NAME}"
ARBITRARY_USER = 1000730000


class Author:
    def __init__(self, scratch):
        # A shell takes the folder for two words, and YAML takes the kind for a boolean.
        self.scratch, self.folder = scratch, scratch / "my operator"
        self.folder.mkdir()
        self.run("trimtab", "init", "--kind=No", f"--group={GROUP}", f"--name={NAME}")

    def run(self, *command, check=True, **environment):
        environment |= {"NO_COLOR": "1", "ANSIBLE_HOME": str(self.scratch / "ansible")}
        return run_tool(*command, directory=self.folder, env=environment, check=check)

    def replace(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))

    def package(self, version):
        forms = ("--chart=dist/chart", "--bundle=dist/bundle", "--manifests=dist/all.yaml")
        release = (f"--image={IMAGE}:{version}", f"--version={version}", "--rights=rights.yaml")
        assert "Warning" not in self.run("trimtab", "package", *release, *forms).stdout
        return shutil.copytree(self.folder / "dist", self.scratch / version)

    def run_molecule(self):
        scratch = {"MOLECULE_EPHEMERAL_DIRECTORY": str(self.scratch / "molecule")}
        # Nothing listens there, so the scenario fails if it follows the shell's settings.
        elsewhere = {"K8S_AUTH_HOST": "https://127.0.0.1:1", "WATCH_NAMESPACE": "elsewhere"}
        options = ("-e", "patience=240s", "-e", "rights=rights.yaml")
        try:
            output = self.run("molecule", "test", "--", *options, **scratch, **elsewhere).stdout
        finally:
            left = [
                each
                for each in psutil.process_iter(["environ"])
                if scratch.items() <= (each.info["environ"] or {}).items() and is_alive(each)
            ]
            for process in left:
                process.kill()
        assert left == []
        return output


def write_the_first_version(author):
    author.run("trimtab", "add", "--kind=Backup", f"--group={GROUP}")
    manual = (ROOT / "docs/writing-an-operator.md").read_text()
    author.run("sh", "-ec", re.search(r"(?s)cat >> roles/backup.*\nEND\n", manual)[0])
    assert author.run("trimtab", "generate", "--check", check=False).returncode == 1
    author.run("trimtab", "generate")

    output = author.run_molecule()
    assert "Expect the sample Backup to have published its message" in output
    assert "Expect that RBAC refused the operator nothing" in output
    assert "production" in author.run("ansible-lint", "--offline", "--strict").stdout
    found = author.run("trimtab", "check", "--rights=rights.yaml").stdout
    assert set(re.findall(r"(?m)\[([\w-]+)\]$", found)) == {"rights-beyond"}, found


def write_the_second_version(author):
    """It has another default, uses a collection, and runs as a user that the image lacks."""
    author.replace("roles/backup/meta/argument_specs.yml", "default: 7", "default: 30")
    author.run("trimtab", "generate")
    tasks = "roles/backup/tasks/main.yml"
    author.replace(
        tasks, "trimtab.k8s.resources:\n    force_conflicts: true", "kubernetes.core.k8s:"
    )
    author.replace(
        tasks, " keepDays:", " user: uid {{ lookup('pipe', 'id -u') }}\n        keepDays:"
    )
    requirement = {"collections": [{"source": "/mnt/kubernetes.core", "type": "dir"}]}
    (author.folder / "requirements.yml").write_text(yaml.safe_dump(requirement))
    author.replace("Containerfile", "# COPY", "COPY")
    author.replace("Containerfile", "# RUN", "RUN")
    user = f"runAsNonRoot: true\n        runAsUser: {ARBITRARY_USER}\n        runAsGroup: 0"
    author.replace("config/operator.yaml", "runAsNonRoot: true", user)


class Users:
    """The node's cluster, as those see it who install and use the operator."""

    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace

    def install(self, source):
        return succeeds(
            "operator", self.cluster, name=NAME, namespace=HOME, src=source, timeout=300
        )

    def remove(self):
        removal = {"state": "absent", "delete_custom_resources": True}
        succeeds("operator", self.cluster, name=NAME, namespace=HOME, **removal)
        assert self.cluster.list("apps/v1", "Deployment", HOME) == []
        eventually(lambda: not self.may("watch", f"backups.{GROUP}", self.namespace))
        self.delete_crds()

    def delete_crds(self):
        """Every way to remove the operator leaves them."""
        self.cluster.kubectl("delete", "crd", f"nos.{GROUP}", f"backups.{GROUP}")

    def back_up(self, name):
        backup = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "Backup", "metadata": {"name": name}}
        eventually(lambda: self.cluster.apply(backup | {"spec": {"message": name}}, self.namespace))
        return self.data(f"{name}-backup-message")

    def data(self, name):
        return eventually(lambda: self.cluster.get("v1", "ConfigMap", name, self.namespace))["data"]

    def may(self, verb, resource, namespace):
        account = f"--as=system:serviceaccount:{HOME}:{NAME}"
        question = ("auth", "can-i", account, verb, resource, "--namespace", namespace)
        return self.cluster.kubectl(*question, check=False).strip() == "yes"

    def expect_least_rights(self):
        assert self.may("update", "leases", HOME)
        assert not self.may("get", "leases", "kube-system")
        assert not self.may("delete", "configmaps", self.namespace)  # in config/, but never used


@pytest.mark.usefixtures("kustomize")
def test_from_roles_to_pods(node, base_image, namespace, tmp_path, monkeypatch):
    author, users = Author(tmp_path), Users(node.cluster, namespace)
    helm = Helm(4, node.cluster, tmp_path / "helm")
    monkeypatch.setenv("PATH", helm.env["PATH"])
    collection = files("ansible_collections.kubernetes") / "core"

    def release(version):
        node.images.build_folder(
            f"{IMAGE}:{version}",
            author.folder,
            f"--build-arg=TRIMTAB_IMAGE={base_image}",
            f"--volume={collection}:/mnt/kubernetes.core:ro",
        )
        return author.package(version)

    write_the_first_version(author)
    first = release("0.1.0")
    write_the_second_version(author)
    second = release("0.2.0")

    users.install(first / "all.yaml")
    labels = node.cluster.get("v1", "Namespace", HOME)["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    node.cluster.apply_file(author.folder / "sample.yaml", namespace)
    assert users.data("sample-settings") == {"colour": "blue", "greeting": "Ahoy"}
    assert users.back_up("old") == {"message": "old", "keepDays": "7"}
    users.expect_least_rights()
    upgrade = users.install(second / "all.yaml")
    assert (upgrade["previous_version"], upgrade["version"]) == ("0.1.0", "0.2.0")
    eventually(lambda: users.data("old-backup-message").get("user") == f"uid {ARBITRARY_USER}")
    assert users.back_up("new")["keepDays"] == "30"
    users.remove()

    for form in ("bundle", "chart"):
        assert users.install(first / form)["version"] == "0.1.0"
        assert users.back_up(form)["message"] == form
        users.expect_least_rights()
        users.remove()

    chosen = (f"--namespace={HOME}", f"--set=watchNamespaces={{{namespace}}},shards=2", "--wait")
    helm("lint", "--strict", first / "chart")
    helm("install", NAME, first / "chart", *chosen)
    assert users.back_up("helm")["keepDays"] == "7"
    assert not users.may("list", "configmaps", "default")
    helm("upgrade", NAME, second / "chart", *chosen, "--set=replicas=0")  # for its CRD
    assert '"default":30' in node.cluster.kubectl(
        "get", f"crd/backups.{GROUP}", "-ojsonpath={.spec}"
    )
    helm("uninstall", NAME, f"--namespace={HOME}")
    assert len(node.cluster.list(f"{GROUP}/v1alpha1", "Backup", namespace)) == 1
    users.delete_crds()
    node.cluster.kubectl("delete", "namespace", HOME, "--wait=false")
