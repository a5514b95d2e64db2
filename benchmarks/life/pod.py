"""Runs a subject as its pod would: with the Deployment's arguments, environment and account.

Roles and ansible-operator count on fixed paths and ports. So a life has a network and mounts of
its own, which also keeps a role from reaching anything but the sandbox.
"""

import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import urllib3
from benchmarks import reconcile_rig as rig
from benchmarks.life.cluster import Cluster
from benchmarks.life.record import Run
from benchmarks.life.story import Object, Story
from prometheus_client.parser import text_string_to_metric_families

HOME = Path("/opt/ansible")
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_ISOLATED = "LIFE_IS_ISOLATED"
_PORTS = itertools.count(18080)
_OWN_RUN_ROOT = 'mkdir -p "$0" && mount -t tmpfs tmpfs "$0" && exec "$@"'


def isolate() -> None:
    """Start this command again in namespaces of its own. Whatever it starts ends with it."""
    if _ISOLATED not in os.environ:
        spaces = "--map-root-user", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"
        os.execvpe("unshare", ["unshare", *spaces, *sys.orig_argv], os.environ | {_ISOLATED: "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@contextlib.contextmanager
def furnished(story: Story, cluster: Cluster) -> Iterator[None]:
    """Put the operator's folder and its account's token where the image has them."""
    covered = HOME.parent, Path("/var/run")
    for folder in covered:
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    shutil.copytree(story.folder, HOME, symlinks=True, ignore=shutil.ignore_patterns(".*"))
    account = cluster.pod["spec"].get("serviceAccountName", "default")
    _ACCOUNT.mkdir(parents=True)
    (_ACCOUNT / "token").write_text(cluster.call("create", "token", account, "--duration=24h"))
    (_ACCOUNT / "namespace").write_text(cluster.namespace)
    shutil.copy(cluster.directory / "ca.crt", _ACCOUNT)
    yield
    subprocess.run(["umount", "--lazy", *covered], check=True)


class Replica:
    """One process of a subject, seen through the metrics and the log that all subjects share."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path, port: int) -> None:
        self._process, self._port = process, port
        self._log, self._unread = log, log.stat().st_size
        self._causes: dict[str, list[str]] = {}
        self._runs: list[Run] = []

    def metric(self, name: str) -> float | None:
        """The sum of a metric's series, or None while there is none."""
        if self._process.poll() is not None:
            raise RuntimeError(f"The operator exited with {self._process.returncode}: {self._log}")
        try:
            page = urllib3.request("GET", f"http://127.0.0.1:{self._port}/metrics", retries=False)
        except urllib3.exceptions.HTTPError:
            return None
        lines = [line for line in page.data.decode().splitlines() if line.startswith(name)]
        families = text_string_to_metric_families("\n".join(lines))
        values = [sample.value for family in families for sample in family.samples]
        return sum(values) if values else None

    def is_idle(self) -> bool:
        working = self.metric("controller_runtime_active_workers")
        return working == 0 and not self.metric("workqueue_depth")

    def runs(self) -> list[Run]:
        """The runs that have ended."""
        with self._log.open("rb") as log:
            log.seek(self._unread)
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), log):
                self._unread += len(line)
                if line.startswith(b"{") and "job" in (entry := json.loads(line)):
                    self._note(entry)
        return list(self._runs)

    def _note(self, entry: Object) -> None:
        causes = self._causes.setdefault(entry["job"], entry.get("causes", []))
        if entry["msg"] == "Ansible-runner exited successfully":
            self._runs.append(Run(result="succeeded", causes=causes))
        elif entry["msg"] == "Run stopped before its end":
            self._runs.append(Run(result="stopped", causes=causes))
        elif entry["msg"] == "Run failed" or (
            entry.get("logger") == "runner" and entry["level"] == "error"
        ):
            self._runs.append(Run(result="failed", causes=causes))


@contextlib.contextmanager
def running(subject: rig.Subject, story: Story, cluster: Cluster, log: Path) -> Iterator[Replica]:
    containers = cluster.pod["spec"]["containers"]
    container = next(each for each in containers if each["name"] != "kube-rbac-proxy")
    environment = {
        "HOME": str(HOME),
        "LANG": "C.UTF-8",
        "ANSIBLE_ROLES_PATH": str(HOME / "roles"),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(urlsplit(cluster.server).port),
        **subject.environment,
        **{each["name"]: _value(each, cluster.pod) for each in container.get("env", [])},
        **story.environment,
    }
    port = next(_PORTS)
    arguments = [
        *(
            re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], each)
            for each in (*story.args, *container.get("args", []))
        ),
        "--leader-elect",
        "--zap-encoder=json",
        "--zap-log-level=info",
        "--health-probe-bind-address=127.0.0.1:0",
        f"--metrics-bind-address=127.0.0.1:{port}",
        "--metrics-secure=false",
        "--metrics-require-rbac=false",
    ]
    own_mounts = "unshare", "--mount", "sh", "-c", _OWN_RUN_ROOT, "/tmp/ansible-operator"
    with log.open("a") as errors, log.with_suffix(".out").open("a") as output:
        process = subprocess.Popen(
            [*own_mounts, *subject.command, *arguments],
            cwd=HOME,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
        )
    try:
        yield Replica(process, log, port)
    finally:
        rig.stop(process)


def _value(variable: Object, pod: Object) -> str:
    if "valueFrom" not in variable:
        return str(variable.get("value", ""))
    field = variable["valueFrom"].get("fieldRef", {}).get("fieldPath", "")
    # An annotation, such as OLM's target namespaces, is empty unless the story sets the variable.
    return str(pod["metadata"].get(field.removeprefix("metadata."), ""))
