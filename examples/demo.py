"""Runs the greeter operator on a real API server, and shows what starts a run and what does not."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from trimtab import TrimtabError
from trimtab.tools.sandbox import Sandbox

PROJECT = Path(__file__).parent / "greeter"
SUCCESS, FAILURE = "Ansible-runner exited successfully", "Run failed"
PATIENCE = 120

console = Console(highlight=False, markup=False, soft_wrap=True)


class Demo:
    def __init__(self, sandbox: Sandbox, log: Path) -> None:
        self._environment = os.environ | sandbox.environment()
        self._log, self._shown = log, 0

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        console.print(f"  $ kubectl {' '.join(arguments)}", style="cyan")
        done = subprocess.run(
            ["kubectl", *arguments],
            cwd=PROJECT,
            env=self._environment,
            input=stdin,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        console.print(f"  {done.stdout.strip()}")
        return done.stdout

    @contextmanager
    def operator(self) -> Iterator[None]:
        no_ports = ["--health-probe-bind-address=0", "--metrics-bind-address=0"]
        command = [sys.executable, "-m", "trimtab", "run", *no_ports]
        console.print("  $ trimtab run", style="cyan")
        with self._log.open("w") as log:
            runner = subprocess.Popen(
                command,
                cwd=PROJECT,
                env=self._environment | {"ANSIBLE_GATHERING": "explicit", "WATCH_NAMESPACE": ""},
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        with runner:
            try:
                yield
            finally:
                runner.terminate()

    def show_next_run(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            for entry in self.unread_log():
                self._shown += 1
                if entry["msg"] == "Run started":
                    console.print(f"  runner: run started. Cause: {'; '.join(entry['causes'])}")
                elif entry["msg"] == "Failures were rescued":
                    console.print(f"  runner: failed and rescued: {', '.join(entry['tasks'])}")
                elif entry["msg"] == SUCCESS:
                    console.print(f"  runner: succeeded in {entry['seconds']} s", style="green")
                    return
                elif entry["msg"] == FAILURE:
                    raise TrimtabError(entry["error"])
            time.sleep(0.1)
        raise TrimtabError(f"No run ended in {PATIENCE} s. The log:\n{self._log.read_text()}")

    def unread_log(self) -> list[dict[str, Any]]:
        whole_lines = self._log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if line.startswith("{")][self._shown :]


def step(title: str) -> None:
    console.print(f"\n{title}", style="bold")


def tour(demo: Demo) -> None:
    step("2. Create a resource. A task fails, `rescue` handles it, and the verdict is success")
    demo.kubectl("apply", "-f", "sample.yaml")
    demo.show_next_run()
    demo.kubectl("wait", "--for=condition=Successful", "greeting/hello")

    step("3. Change nothing but the ConfigMap's managedFields")
    same = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "hello"}}
    demo.kubectl(
        *("apply", "--server-side", "--field-manager=bystander", "-f", "-"),
        *("--show-managed-fields", "-o", "jsonpath=managers: {.metadata.managedFields[*].manager}"),
        stdin=json.dumps(same | {"data": {"word": "Hello"}}),
    )
    time.sleep(3)
    if any(entry["msg"] == "Run started" for entry in demo.unread_log()):
        raise TrimtabError("A change to managedFields started a run")
    console.print("  runner: no run in 3 s", style="green")

    step("4. Edit the ConfigMap, and then delete it. Each time it is repaired")
    demo.kubectl("patch", "configmap/hello", "-p", '{"data":{"word":"Boo"}}')
    demo.show_next_run()
    demo.kubectl("delete", "configmap/hello")
    demo.show_next_run()
    demo.kubectl("get", "configmap/hello", "-o", "jsonpath={.data}")


def main() -> None:
    step("1. Start etcd, kube-apiserver and kube-controller-manager, and then the operator")
    with (
        tempfile.TemporaryDirectory(prefix="trimtab-demo-") as folder,
        Sandbox(Path(folder, "sandbox")).running() as sandbox,
    ):
        demo = Demo(sandbox, Path(folder, "runner.log"))
        demo.kubectl("apply", "-f", "crd.yaml")
        demo.kubectl("wait", "--for=condition=Established", "-f", "crd.yaml")
        with demo.operator():
            tour(demo)
    step("5. Everything is stopped and removed. The operator is in examples/greeter")


if __name__ == "__main__":
    try:
        main()
    except (TrimtabError, subprocess.CalledProcessError) as error:
        sys.exit(f"The demo failed: {error}")
