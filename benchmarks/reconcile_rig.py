"""What `reconcile.py` measures with: a cluster, an operator's process tree, and its verdicts."""

import contextlib
import copy
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import urllib3
import yaml
from kubernetes import client, config

from trimtab.engine.jobs.processes import adopt_orphans
from trimtab.tools.sandbox import Sandbox

Object = dict[str, Any]
MIB = 2**20


@dataclass(frozen=True)
class Project:
    """An operator's folder, and the resource to try it on."""

    folder: Path
    watches: str = "watches.yaml"
    crd: str = "crd.yaml"
    sample: str = "sample.yaml"
    edit: str = "benchmarkRound"
    """The dotted key of the spec that is set to cause a rerun."""
    manifests: Sequence[str] = ()
    """What the role needs in the cluster, such as other operators' CRDs."""
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Subject:
    name: str
    command: list[str]
    environment: Mapping[str, str]
    slow: bool


class Cluster:
    def __init__(self, kubeconfig: Path, project: Project) -> None:
        self.kubeconfig = kubeconfig
        settings = client.Configuration()
        config.load_kube_config(str(kubeconfig), client_configuration=settings)
        self._server = settings.host
        self._http = urllib3.PoolManager(
            ca_certs=settings.ssl_ca_cert,
            cert_file=settings.cert_file,
            key_file=settings.key_file,
            maxsize=10,
        )
        self._sample = yaml.safe_load((project.folder / project.sample).read_text())
        self.namespace = self._sample["metadata"].get("namespace", "benchmark")
        crd = yaml.safe_load((project.folder / project.crd).read_text())
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        self.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        plural = crd["spec"]["names"]["plural"]
        self.path = f"/apis/{self._sample['apiVersion']}/namespaces/{self.namespace}/{plural}"
        if not wait_until(
            lambda: self._http.request("GET", self._server + self.path).status == 200
        ):
            raise RuntimeError("The CRD is not served")

    def in_new_namespace(self) -> "Cluster":
        twin = copy.copy(self)
        created = self.request("POST", "/api/v1/namespaces", {"metadata": {"generateName": "b-"}})
        twin.namespace = created["metadata"]["name"]
        twin.path = self.path.replace(
            f"/namespaces/{self.namespace}/", f"/namespaces/{twin.namespace}/"
        )
        return twin

    def request(self, method: str, path: str, body: Object) -> Object:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        response = self._http.request(
            method, self._server + path, body=json.dumps(body), headers={"Content-Type": kind}
        )
        if response.status >= 400:
            raise RuntimeError(f"{method} {path}: {response.data.decode()}")
        return dict(response.json())

    def create(self, name: str) -> Object:
        resource = copy.deepcopy(self._sample)
        resource["metadata"] |= {"name": name, "namespace": self.namespace}
        return self.request("POST", self.path, resource)

    def watch(self) -> Iterator[Object]:
        """Follow the resources until the sandbox stops. The server ends a watch now and then."""
        version = ""
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            while True:
                url = f"{self._server}{self.path}?watch=1&resourceVersion={version}"
                for line in _lines(self._http.request("GET", url, preload_content=False)):
                    change = json.loads(line)
                    if change.get("type") in ("ADDED", "MODIFIED"):
                        version = change["object"]["metadata"]["resourceVersion"]
                        yield change["object"]
                time.sleep(0.05)


def _lines(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    pending = b""
    for chunk in response.stream():
        *lines, pending = (pending + chunk).split(b"\n")
        yield from lines


class Verdicts:
    """When each resource's run began and succeeded, as a watch on its conditions sees it.

    Trimtab's conditions name the generation that they are about. Those of `ansible-operator` do
    not, so there a success counts once the resource has been seen running at that generation.
    """

    def __init__(self, cluster: Cluster, operator: "Operator") -> None:
        self._operator = operator
        self.started: dict[tuple[str, int], float] = {}
        self.succeeded: dict[tuple[str, int], float] = {}
        self.last_change = time.monotonic()
        self.running: set[str] = set()
        self.runs = 0
        self.failure: str | None = None
        threading.Thread(target=self._follow, args=(cluster,), daemon=True).start()

    def wait(self, check: Callable[[], object], seconds: float) -> bool:
        reached = self._operator.wait(lambda: self.failure or check(), seconds)
        if self.failure:
            raise RuntimeError(f"A run failed: {self.failure}")
        return reached

    def wait_until_quiet(self) -> None:
        self.wait(lambda: not self.running and time.monotonic() - self.last_change > 1, 600)

    def _follow(self, cluster: Cluster) -> None:
        for resource in cluster.watch():
            now = self.last_change = time.monotonic()
            name, generation = (resource["metadata"].get(key) for key in ("name", "generation"))
            status = resource.get("status")
            listed: list[Object] = status.get("conditions", []) if isinstance(status, dict) else []
            running, successful, failure = (
                next((each for each in listed if each["type"] == kind), {})
                for kind in ("Running", "Successful", "Failure")
            )
            if failure.get("status") == "True":
                self.failure = failure.get("message", "")
            if running.get("reason") == "Running":
                self.runs += name not in self.running
                self.running.add(name)
                self.started.setdefault((name, generation), now)
                continue
            self.running.discard(name)
            seen_running = generation if (name, generation) in self.started else None
            about = successful.get("observedGeneration", seen_running)
            if successful.get("status") == "True" and about == generation:
                self.succeeded.setdefault((name, generation), now)


class Operator:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.began = time.monotonic()
        self.main = psutil.Process(process.pid)
        self._process = process

    def wait(self, check: Callable[[], object], seconds: float) -> bool:
        reached = wait_until(lambda: self._process.poll() is not None or check(), seconds)
        if self._process.poll() is not None:
            raise RuntimeError(f"The operator exited with {self._process.returncode}")
        return reached

    def tree(self) -> list[psutil.Process]:
        return [self.main, *self.main.children(recursive=True)]

    def pss(self, processes: Iterable[psutil.Process] | None = None) -> float:
        """Proportional set size in MiB, which counts memory that forks share only once."""
        total = 0
        for process in processes or self.tree():
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / MIB

    def cpu_seconds(self) -> float:
        """Of the whole tree. An ended process counts with its parent, or stays as a zombie."""
        total = 0.0
        for process in self.tree():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def wait_until_settled(self, seconds: float = 1) -> None:
        """Wait for that long a stretch with next to no use of the CPU."""

        def is_settled() -> bool:
            before = self.cpu_seconds()
            time.sleep(seconds)
            return abs(self.cpu_seconds() - before) < 0.05 * seconds

        if not self.wait(is_settled, 600):
            raise RuntimeError("The operator never came to rest")


@contextlib.contextmanager
def fresh_cluster(project: Project) -> Iterator[Cluster]:
    with (
        tempfile.TemporaryDirectory(prefix="benchmark-") as folder,
        Sandbox(Path(folder)).running() as sandbox,
    ):
        cluster = Cluster(sandbox.kubeconfig, project)
        for manifest in project.manifests:
            flags = f"--kubeconfig={sandbox.kubeconfig}", f"--cache-dir={folder}/kubectl-cache"
            create = "create", f"--namespace={cluster.namespace}", f"--filename={manifest}"
            command = [sandbox.kubectl, *flags, *create]
            subprocess.run(command, cwd=project.folder, check=True, stdout=subprocess.DEVNULL)
        yield cluster


@contextlib.contextmanager
def running(subject: Subject, project: Project, cluster: Cluster) -> Iterator[Operator]:
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        environment = {
            "ANSIBLE_GATHERING": "explicit",
            **os.environ,
            **project.environment,
            **subject.environment,
            "KUBECONFIG": str(cluster.kubeconfig),
            "TMPDIR": folder,
        }
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # it makes Ansible twice as slow
        log = Path(folder, "log")
        with log.open("w") as output:
            process = subprocess.Popen(
                [part.format(folder=folder) for part in subject.command],
                cwd=project.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=adopt_orphans,  # or their CPU time would leave the tree
            )
        operator = Operator(process)
        try:
            yield operator
        except Exception:
            print(log.read_text()[-4000:])
            raise
        finally:
            stop(process)


def stop(process: subprocess.Popen[bytes]) -> None:
    """End an operator as its pod would end: SIGTERM, a short grace, and then all that is left."""
    tree = Operator(process).tree() if process.poll() is None else []
    process.terminate()
    for survivor in psutil.wait_procs(tree, timeout=3)[1]:
        with contextlib.suppress(psutil.Error):
            survivor.kill()
    psutil.wait_procs(tree, timeout=3)


def in_parallel(work: Callable[[int], object], numbers: Iterable[int]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, numbers))


def wait_until(check: Callable[[], object], seconds: float = 60) -> bool:
    deadline = time.monotonic() + seconds
    while not check():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
