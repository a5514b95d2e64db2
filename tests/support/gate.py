"""Holds a run open, so that a test can act as that run, or while it is under way."""

from support.cluster import Cluster, unique
from support.waiting import eventually

# Each run leaves its kubeconfig in the gate's folder, and waits there until it is let through.
GATE_TASK = """
- name: Wait at the gate
  ansible.builtin.raw: >-
    cd {{ gate | quote }} && cp "$K8S_AUTH_KUBECONFIG" modules &&
    cp "$KUBECONFIG" new && mv new kubeconfig &&
    until [ -e open ]; do sleep 0.05; done; rm -f kubeconfig
  when: gate is defined
"""


class Gate:
    def __init__(self, project):
        self._project = project
        self.path = project.directory / unique("gate")
        self.path.mkdir()
        self.spec = {"gate": str(self.path)}

    def wait(self):
        """Wait for a run to arrive, and return the cluster as that run sees it."""
        eventually((self.path / "kubeconfig").exists)
        kept = self.path / unique("kubeconfig")
        (self.path / "kubeconfig").rename(kept)
        return Cluster(kept, self._project.cluster.kubectl_path)

    def open(self):
        (self.path / "open").touch()

    def shut(self):
        (self.path / "open").unlink()
