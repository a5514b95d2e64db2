"""Measure what one heavy run costs the controller, the process that holds the Lease.

    python benchmarks/isolation.py [--watch-read-resources] [CASE ...]

Each case must cost it under 1 s of CPU and 30 MiB, or the exit code is 1. The figures are the
controller's own, so they hold on a busy machine too.
"""

import argparse
import base64
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
from lab import GATE_TASK, SUCCESS, Gate, Project, eventually, following, new_cluster, new_project

from trimtab.system.certificates import issue, new_authority

MOST_SECONDS, MOST_MIB = 1, 30
RUN_SECONDS = 1800

LIST = """
- kubernetes.core.k8s_info:
    kind: "{{ listed }}"
    namespace: "{{ ansible_operator_meta.namespace }}"
  register: found
  no_log: "{{ looped is undefined }}"
  when: listed is defined
- debug: {msg: "{{ item.metadata.name }}"}
  loop: "{{ found.resources | default([]) if looped is defined else [] }}"
"""


def create_all(project: Project, kind: str, count: int, data: Callable[[], dict[str, str]]) -> None:
    cluster = project.cluster
    path = cluster.path("v1", kind, None, project.namespace)

    def create(number: int) -> None:
        cluster.request("POST", path, {"metadata": {"name": f"n{number}"}, "data": data()})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, range(count)))


def encoded(value: bytes) -> str:
    return base64.b64encode(value).decode()


def tls_secrets(project: Project) -> None:
    authority = new_authority("benchmark")

    def data() -> dict[str, str]:
        pair = issue(authority, "site")
        chain = pair.certificate_pem + authority.certificate_pem
        return {"tls.crt": encoded(chain), "tls.key": encoded(pair.key_pem)}

    create_all(project, "Secret", 500, data)


def hundred_megabytes(kind: str) -> Callable[[Project], None]:
    def data() -> dict[str, str]:
        text = encoded(os.urandom(375_000 if kind == "ConfigMap" else 281_250))
        return {"blob": text if kind == "ConfigMap" else encoded(text.encode())}

    return lambda project: create_all(project, kind, 200, data)


@dataclass(frozen=True)
class Case:
    spec: dict[str, Any] = field(default_factory=dict)
    prepare: Callable[[Project], None] = lambda project: None
    viewers: int = 0


CASES = {
    "tls-secrets": Case({"listed": "Secret", "looped": True}, tls_secrets),
    "viewers": Case({"listed": "Secret", "looped": True}, tls_secrets, viewers=4),
    "long-key": Case({"nested": {"k" * 600_000: 1}, "l" * 600_000: 1}),
    "config-maps": Case({"listed": "ConfigMap"}, hundred_megabytes("ConfigMap")),
    "secrets": Case({"listed": "Secret"}, hundred_megabytes("Secret")),
}


def mebibytes(pid: int, name: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{name}:")[2].split()[0]) / 1024


def measure(project: Project, case: Case, watch_reads: bool) -> tuple[float, float, str]:
    """Return CPU seconds and growth of memory, from a resource's creation to its verdict."""
    case.prepare(project)
    project.watch([GATE_TASK, LIST], watchReadResources=watch_reads)
    operator = project.start(*project.election(15), WATCH_NAMESPACE=project.namespace)
    operator.wait_success(project.create())
    controller, gate = psutil.Process(operator.process.pid), Gate(project)
    Path(f"/proc/{controller.pid}/clear_refs").write_text("5")  # forget the peak so far
    seconds, memory = sum(controller.cpu_times()[:2]), mebibytes(controller.pid, "VmRSS")

    thing = project.create(case.spec | gate.spec)
    gate.wait()
    with redirect_stdout(None), ExitStack() as stack:  # a viewer prints what it saw
        for number in range(case.viewers):
            (folder := project.directory / f"viewer-{number}").mkdir()
            stack.enter_context(following(project.cluster, folder, thing))
        eventually(lambda: (operator.metric("trimtab_relay_clients") or 0) == case.viewers)
        gate.open()
        name = thing["metadata"]["name"]
        ends = eventually(
            lambda: operator.logs(SUCCESS, "Run failed", "Run stopped", name=name),
            timeout=RUN_SECONDS,
            interval=1,
        )
        seconds = sum(controller.cpu_times()[:2]) - seconds
        memory = mebibytes(controller.pid, "VmHWM") - memory
    return seconds, memory, f"{ends[0]['msg']} after {ends[0].get('seconds', 0):.0f} s"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--watch-read-resources", action="store_true")
    arguments, within = parser.parse_args(), True
    with new_cluster() as cluster:
        for name in arguments.cases or CASES:
            with new_project(cluster) as project:
                seconds, memory, end = measure(project, CASES[name], arguments.watch_read_resources)
            print(f"{name:12} {seconds:5.2f} s of CPU {memory:6.1f} MiB   {end}", flush=True)
            within &= seconds < MOST_SECONDS and memory < MOST_MIB and end.startswith(SUCCESS)
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
