"""Time a playbook that applies ConfigMaps with --diff, against kubernetes.core and kubectl.

Each run is a whole process against a fresh namespace of one sandbox: first creating the objects,
then changing each, then changing nothing. Run it on an idle machine:

    python benchmarks/apply.py
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import yaml

from trimtab.tools.sandbox import Sandbox

PASSES = {"create": "first", "update": "second", "unchanged": "second"}
TASKS = {
    "trimtab.k8s.resources": {},
    "kubernetes.core.k8s": {},
    "kubernetes.core.k8s, server-side": {
        "apply": True,
        "server_side_apply": {"field_manager": "benchmark"},
    },
}


def write_manifests(path: Path, namespace: str, count: int, value: str) -> None:
    documents = (
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": f"map-{number}", "namespace": namespace},
            "data": {"number": str(number), "value": value},
        }
        for number in range(count)
    )
    path.write_text(yaml.safe_dump_all(documents))


def command_for(tool: str, manifests: Path) -> list[str]:
    if tool == "kubectl":
        return ["kubectl", "apply", "--server-side", "--filename", str(manifests)]
    task = {tool.partition(",")[0]: {"src": str(manifests), **TASKS[tool]}}
    playbook = manifests.with_name("playbook.yml")
    playbook.write_text(
        json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}])
    )
    return [str(Path(sys.executable).with_name("ansible-playbook")), "--diff", str(playbook)]


def measure(tool: str, count: int, folder: Path, env: dict[str, str]) -> dict[str, float]:
    """Return the seconds that each pass took."""

    def run(*command: str) -> str:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{tool} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    namespace, manifests, seconds = f"b-{uuid.uuid4().hex[:8]}", folder / "manifests.yml", {}
    run("kubectl", "create", "namespace", namespace)
    for name, value in PASSES.items():
        write_manifests(manifests, namespace, count, value)
        command = command_for(tool, manifests)
        start = time.perf_counter()
        run(*command)
        seconds[name] = time.perf_counter() - start
        stored = run("kubectl", "get", "--raw", f"/api/v1/namespaces/{namespace}/configmaps")
        if sum(each["data"].get("value") == value for each in json.loads(stored)["items"]) != count:
            sys.exit(f"{tool} did not store every ConfigMap")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=500, help="objects, for every tool")
    parser.add_argument("--large", type=int, default=5000, help="objects, for Trimtab; 0 skips")
    parser.add_argument("--repeat", type=int, default=5, help="runs, of which the median is shown")
    options = parser.parse_args()
    cases = [(tool, options.count) for tool in (*TASKS, "kubectl")]
    cases += [("trimtab.k8s.resources", options.large)] if options.large else []

    with (
        tempfile.TemporaryDirectory() as name,
        Sandbox(Path(name) / "sandbox").running() as sandbox,
    ):
        folder = Path(name)
        env = {k: v for k, v in os.environ.items() if not k.startswith(("K8S_AUTH_", "PYTHONDONT"))}
        env |= sandbox.environment() | {"ANSIBLE_HOME": name, "TMPDIR": name}
        for tool in TASKS:
            measure(tool, 1, folder, env)  # Fills the caches of bytecode and of discovery.
        print(f"{'seconds':34}{'objects':>8}" + "".join(f"{each:>11}" for each in PASSES))
        # The tools take turns, since a shared machine's speed drifts from minute to minute.
        rounds = [[measure(*case, folder, env) for case in cases] for _ in range(options.repeat)]
        for (tool, count), runs in zip(cases, zip(*rounds, strict=True), strict=True):
            medians = (statistics.median(run[each] for run in runs) for each in PASSES)
            print(f"{tool:34}{count:8}" + "".join(f"{each:11.2f}" for each in medians), flush=True)


if __name__ == "__main__":
    main()
