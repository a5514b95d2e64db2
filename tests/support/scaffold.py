"""A project from `trimtab init`, to be broken in one place at a time."""

import subprocess
import textwrap

import yaml
from click.testing import CliRunner

from trimtab.cli import trimtab
from trimtab.cli.check import parse_run_arguments
from trimtab.tools.check.project import check_project
from trimtab.tools.scaffold import project
from trimtab.tools.scaffold.names import Names

SDK_CRD = "config/crd/bases/apps.example.com_sites.yaml"
_OPERATOR_SDK = {
    "PROJECT": """\
        # Tracks the kinds.
        domain: example.com
        projectName: shop
        resources:
        - {domain: example.com, group: apps, kind: Site, version: v1}
        version: "3"
        """,
    "Dockerfile": """\
        FROM example.com/ansible-operator:1
        COPY watches.yaml ${HOME}/watches.yaml
        COPY roles/ ${HOME}/roles/
        COPY playbooks/ ${HOME}/playbooks/
        """,
    "watches.yaml": """\
        ---
        - version: v1
          group: apps.example.com
          kind: Site
          playbook: playbooks/site.yml
          # reconcilePeriod: 1m
        # +kubebuilder:scaffold:watch
        """,
    "playbooks/site.yml": "- {hosts: localhost, tasks: [{import_role: {name: site}}]}",
    "molecule/default/verify.yml": """\
        - hosts: localhost
          tasks: [{include_tasks: "{{ item }}", with_fileglob: [tasks/*_test.yml]}]
        """,
    "config/default/kustomization.yaml": """\
        namespace: shop-system
        namePrefix: shop-
        resources: [../crd, ../rbac, ../manager]
        """,
    "config/crd/kustomization.yaml": """\
        resources:
        - bases/apps.example.com_sites.yaml
        # +kubebuilder:scaffold:crdkustomizeresource
        """,
    "config/samples/kustomization.yaml": "resources:\n# +kubebuilder:scaffold:samples\n",
    "config/manager/kustomization.yaml": "resources: [manager.yaml]",
    "config/rbac/kustomization.yaml": "resources: [role.yaml, binding.yaml]",
    "config/rbac/role.yaml": """\
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: manager-role}
        rules:
          ## Base rules
          - apiGroups: ["", apps.example.com, coordination.k8s.io]
            resources: [events, sites, sites/status, leases]
            verbs: &all [get, list, watch, create, update, patch, delete]
          - apiGroups: [authentication.k8s.io, authorization.k8s.io]
            resources: [tokenreviews, subjectaccessreviews]
            verbs: *all
        #+kubebuilder:scaffold:rules
        """,
    "config/rbac/binding.yaml": """\
        {apiVersion: v1, kind: ServiceAccount, metadata: {name: site-operator}}
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: manager}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager-role}
        subjects: [{kind: ServiceAccount, name: site-operator}]
        """,
}


class Scaffold:
    def __init__(self, folder, kind="Site", group="apps.example.com", **more):
        self.folder, self.names = folder, Names.choose(kind, group, "v1", **more)
        project.write(folder, project.render(self.names))

    def replace(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text, f"{file} has no {old!r}"
        (self.folder / file).write_text(text.replace(old, new, 1))

    def write(self, file, text):
        (path := self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def append(self, file, text):
        self.write(file, (self.folder / file).read_text() + text)

    def read(self, file):
        return yaml.safe_load((self.folder / file).read_text())

    def snapshot(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in files}

    def run(self, command, *arguments):
        words = [command, str(self.folder), *map(str, arguments)]
        return CliRunner().invoke(trimtab, words, catch_exceptions=False)

    def commit(self):
        git = ("git", "-C", self.folder, "-c", "user.name=t", "-c", "user.email=t@example.com")
        for step in (["init"], ["add", "--all"], ["commit", "--message=t"]):
            subprocess.run([*git, *step], check=True, capture_output=True)

    def declare(self, options):
        """Replace the role's argument specs. `options` is a mapping, or its YAML."""
        options = yaml.safe_load(textwrap.dedent(options)) if isinstance(options, str) else options
        specs = {"argument_specs": {"main": {"options": options}}}
        file = f"roles/{self.names.role}/meta/argument_specs.yml"
        self.write(file, yaml.safe_dump(specs, sort_keys=False))

    @property
    def spec(self):
        (version,) = self.read("config/crd.yaml")["spec"]["versions"]
        return version["schema"]["openAPIV3Schema"]["properties"]["spec"]

    def as_operator_sdk(self):
        """Rearrange it as operator-sdk would have it, with a playbook and markers."""
        for name in ("Containerfile", "sample.yaml", "config/kustomization.yaml"):
            (self.folder / name).unlink()
        (self.folder / "molecule/default/operator.sh").unlink()
        for name, text in _OPERATOR_SDK.items():
            self.write(name, text)
        self.write(SDK_CRD, (self.folder / "config/crd.yaml").read_text())
        self.write(
            "config/manager/manager.yaml", (self.folder / "config/operator.yaml").read_text()
        )
        for name in ("crd", "rbac", "operator"):
            (self.folder / f"config/{name}.yaml").unlink()
        return self

    def findings(self, *, ansible=False, **more):
        findings = check_project(self.folder, parse_run_arguments, ansible=ansible, **more)
        return [each for each in findings if each.check != "version"]  # tests run on several

    def expect(self, *expected, ansible=False, **more):
        """Each is a severity, a file, text on the finding's line, and text in what it says."""
        findings = self.findings(ansible=ansible, **more)
        seen = [
            (
                each.severity,
                str(each.place.file.relative_to(self.folder)),
                each.place.file.read_text().splitlines()[each.place.line - 1],
                f"{each.message} {each.remedy}",
            )
            for each in findings
        ]
        assert all(each.remedy for each in findings)
        assert len(seen) == len(expected), "\n".join(map(str, seen))
        for found, wanted in zip(seen, expected, strict=True):
            assert found[:2] == wanted[:2], found
            assert wanted[2] in found[2], found
            assert wanted[3] in found[3], found
