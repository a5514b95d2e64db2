"""The cluster of one life: the operator's install, what it holds, and a copy to return to."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil
from benchmarks import reconcile_rig as rig
from benchmarks.life.story import Object, Story

from trimtab.tools.sandbox import Sandbox, binaries

# Kubernetes or the runners write these by themselves, and they only echo what is compared.
_UNLISTED = (
    "componentstatuses",
    "controllerrevisions.",
    "customresourcedefinitions.",
    "endpoints",
    "events",
    "ipaddresses.",
    "leases.",
    "nodes",
    "persistentvolumes",
    "replicasets.",
)


class Cluster(Sandbox):
    def __init__(self, directory: Path, story: Story, backup: Path | None = None) -> None:
        super().__init__(directory)
        self._story, self._backup = story, backup
        self._installed: dict[str, str] = {}
        self.namespace = "default"
        self.pod: Object = {}

    def _claim_directory(self) -> None:
        super()._claim_directory()
        if self._backup:
            self._etcdctl("snapshot", "restore", str(self._backup), "--data-dir=etcd")

    def back_up(self, path: Path) -> None:
        launcher = self._launcher()
        assert launcher
        etcd = next(each for each in launcher.children() if each.name() == "etcd")
        flags = dict(word.split("=", 1) for word in etcd.cmdline() if "=" in word)
        tls = "--cacert=etcd-ca.crt", "--cert=etcd.crt", "--key=etcd.key"
        self._etcdctl(
            f"--endpoints={flags['--listen-client-urls']}", *tls, "snapshot", "save", str(path)
        )

    def _etcdctl(self, *words: str) -> None:
        program = binaries.find_programs()["etcd"].with_name("etcdctl")
        subprocess.run([program, *words], cwd=self.directory, check=True, capture_output=True)

    def call(self, *words: str, objects: list[Object] | None = None) -> str:
        """Run kubectl as the administrator, by default in the operator's namespace."""
        flags = f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory}/kubectl-cache"
        done = subprocess.run(
            [self.kubectl, *flags, *words],
            input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}),
            capture_output=True,
            text=True,
            timeout=180,
        )
        if done.returncode:
            raise RuntimeError(f"kubectl {' '.join(words)}: {done.stderr}")
        return done.stdout

    def install(self) -> None:
        """Create the manifests, with a bare Pod in place of the operator's Deployment."""
        story = self._story
        objects = [each for path in story.manifests for each in story.read(path, self.kubectl)]
        deployment = next(each for each in objects if each["kind"] == "Deployment")
        self.namespace = story.namespace or deployment["metadata"]["namespace"]
        self.pod = {"apiVersion": "v1", "kind": "Pod", **deployment["spec"]["template"]}
        self.pod["metadata"] |= {"name": "operator", "namespace": self.namespace}
        config = json.loads(self.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = self.namespace
        self.kubeconfig.write_text(json.dumps(config))
        if self._backup:
            return
        objects.remove(deployment)
        first = [e for e in objects if e["kind"] in ("Namespace", "CustomResourceDefinition")]
        self.call("create", "--filename=-", objects=first)
        rig.wait_until(self._serves_every_crd)
        self.call("create", "--filename=-", objects=[e for e in objects if e not in first])
        self.call("create", "--filename=-", objects=[self.pod])

    def _serves_every_crd(self) -> bool:
        # `kubectl wait` fails on a CRD that has no conditions yet.
        crds = json.loads(self.call("get", "crds", "--output=json"))["items"]
        conditions = [crd["status"]["conditions"] or [] for crd in crds]
        return all(
            any((each["type"], each["status"]) == ("Established", "True") for each in listed)
            for listed in conditions
        )

    def mark_installed(self, but: set[str]) -> None:
        self._installed = {
            key: each["metadata"]["resourceVersion"]
            for key, each in self._everything().items()
            if key not in but
        }

    def objects(self) -> dict[str, Object]:
        return {
            key: each
            for key, each in self._everything().items()
            if self._installed.get(key) != each["metadata"]["resourceVersion"]
        }

    def unready_pods(self) -> list[str]:
        """The versions of the pods that are yet to turn ready, to end or to go."""
        pods = json.loads(self.call("get", "pods", "--all-namespaces", "--output=json"))["items"]
        return [each["metadata"]["resourceVersion"] for each in pods if not _is_at_rest(each)]

    def _everything(self) -> dict[str, Object]:
        served = self.call("api-resources", "--verbs=list", "--output=name").split()
        kinds = ",".join(each for each in served if not each.startswith(_UNLISTED))
        listed = json.loads(self.call("get", kinds, "--all-namespaces", "--output=json"))
        return {key_of(each): each for each in listed["items"] if not self._is_scenery(each)}

    def _is_scenery(self, each: Object) -> bool:
        name, owners = each["metadata"]["name"], each["metadata"].get("ownerReferences", [])
        if each["kind"] == "Pod":
            return name == "operator" or any(owner.get("controller") for owner in owners)
        return bool(name == "kube-root-ca.crt" or each["apiVersion"].startswith("flowcontrol."))

    @contextlib.contextmanager
    def simulated_pods(self) -> Iterator[None]:
        with beside([sys.executable, "-m", "trimtab.tools.sandbox.pods", str(self.kubeconfig)]):
            yield


def _is_at_rest(pod: Object) -> bool:
    final = ["Running"] if pod["spec"]["restartPolicy"] == "Always" else ["Succeeded", "Failed"]
    return pod["status"]["phase"] in final and "deletionTimestamp" not in pod["metadata"]


def key_of(each: Object) -> str:
    group, metadata = each["apiVersion"].rpartition("/")[0], each["metadata"]
    kind = f"{each['kind']}.{group}".rstrip(".")
    return "/".join(filter(None, (kind, metadata.get("namespace"), metadata["name"])))


@contextlib.contextmanager
def beside(command: list[str]) -> Iterator[None]:
    """Keep a program running, and fail if it did not last."""
    process = psutil.Popen(command, stdin=subprocess.DEVNULL)
    try:
        yield
        if process.poll() is not None:
            raise RuntimeError(f"{' '.join(command)} exited with {process.returncode}")
    finally:
        with contextlib.suppress(psutil.Error):
            process.kill()
        process.wait()
