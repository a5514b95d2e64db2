"""Starts and stops a sandbox. All of its state is in one folder, and `down` deletes it."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import psutil

from trimtab.errors import TrimtabError
from trimtab.tools.sandbox import binaries, plan

_START_TIMEOUT = 180
_STOP_TIMEOUT = 30
_PORT_ATTEMPTS = 3
_FOLDERS = ("etcd", "kubectl-cache", "volume-plugins")
_LOGS = (f"{name}.log" for name in ("keeper", "simulator", *binaries.PROGRAMS))
# Wherever the module lay in the release that started the sandbox.
_LAUNCHER = re.compile(r"trimtab\.[\w.]*sandbox\.")
_FILES = (*plan.FILES, "ready", *_LOGS)


def default_directory() -> Path:
    return binaries.cache_directory() / "sandbox"


class Sandbox:
    def __init__(self, directory: Path, *, simulate_pods: bool = False) -> None:
        self.directory = directory.absolute()
        self.simulate_pods = simulate_pods
        self.kubeconfig = self.directory / "kubeconfig"
        self.kubectl = self.directory / "bin" / "kubectl"
        self._record = self.directory / "trimtab-sandbox.json"
        self._child: subprocess.Popen[str] | None = None

    @property
    def is_up(self) -> bool:
        return self._launcher() is not None and (self.directory / "ready").exists()

    @property
    def server(self) -> str:
        return str(json.loads(self.kubeconfig.read_text())["clusters"][0]["cluster"]["server"])

    def environment(self) -> dict[str, str]:
        """Return the variables that point kubectl, Ansible and the runner at this sandbox."""
        if not self.is_up:
            raise TrimtabError(f"No sandbox is up in {self.directory}. Run `trimtab sandbox up`.")
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "K8S_AUTH_KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.directory / "kubectl-cache"),
            "PATH": os.pathsep.join([str(self.kubectl.parent), os.environ.get("PATH", "")]),
        }

    @contextmanager
    def running(self) -> Iterator[Self]:
        """Run for the length of a `with` block. The daemons die with this process at the latest."""
        self.up(tethered=True)
        try:
            yield self
        finally:
            self.down()

    def up(self, *, tethered: bool = False) -> None:
        if self.is_up:
            if self.simulate_pods and not json.loads(self._record.read_text()).get("simulate_pods"):
                raise TrimtabError(
                    f"The sandbox in {self.directory} is up, and does not simulate pods."
                    " Run `trimtab sandbox down` first."
                )
            return
        programs = binaries.find_programs()
        for attempts_left in reversed(range(_PORT_ATTEMPTS)):
            self.down()
            try:
                self._start(programs, tethered)
                return
            except BaseException as error:
                self.down()
                # Another program can take a port between our choosing it and its use.
                if not attempts_left or "address already in use" not in str(error):
                    raise

    def down(self) -> None:
        if launcher := self._launcher():
            with suppress(psutil.NoSuchProcess):
                family = [launcher, *launcher.children()]
                launcher.terminate()
                _await_end(family)
        if self._child:
            self._child.communicate()
            self._child = None
        if self._record.exists():
            self._delete_state()

    def _start(self, programs: dict[str, Path], tethered: bool) -> None:
        self._claim_directory()
        self.kubectl.parent.mkdir()
        self.kubectl.symlink_to(programs["kubectl"])
        commands = plan.prepare(self.directory, programs, simulate_pods=self.simulate_pods)
        log = self.directory / "keeper.log"
        with log.open("w") as output:
            self._child = child = subprocess.Popen(
                [sys.executable, "-m", "trimtab.tools.sandbox.launcher"],
                cwd=self.directory,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                text=True,
                start_new_session=True,
            )
        self._record.write_text(json.dumps({"pid": child.pid, "simulate_pods": self.simulate_pods}))
        order = {
            "commands": commands,
            "server": self.server,
            "tethered": tethered,
            "simulate_pods": self.simulate_pods,
        }
        print(json.dumps(order), file=child.stdin, flush=True)
        deadline = time.monotonic() + _START_TIMEOUT
        while not self.is_up:
            if child.poll() is not None:
                raise TrimtabError(f"The sandbox did not start. {log.read_text().strip()}")
            if time.monotonic() > deadline:
                raise TrimtabError(f"The sandbox was not ready after {_START_TIMEOUT} s.")
            time.sleep(0.1)

    def _delete_state(self) -> None:
        """Delete by name, since the user may have put files of their own here meanwhile."""
        for name in _FOLDERS:
            shutil.rmtree(self.directory / name, ignore_errors=True)
        for path in (*(self.directory / name for name in _FILES), self.kubectl, self._record):
            path.unlink(missing_ok=True)
        for folder in (self.kubectl.parent, self.directory):
            with suppress(OSError):
                folder.rmdir()

    def _claim_directory(self) -> None:
        try:
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if any(self.directory.iterdir()):
                raise TrimtabError(
                    f"{self.directory} holds other files. Name an empty or new folder."
                )
            self._record.write_text("{}")
        except OSError as error:
            raise TrimtabError(f"Cannot keep a sandbox in {self.directory}: {error}") from error

    def _launcher(self) -> psutil.Process | None:
        with suppress(OSError, KeyError, ValueError, psutil.Error):
            process = psutil.Process(json.loads(self._record.read_text())["pid"])
            # Process ids are reused, so the recorded one proves nothing by itself.
            if self.directory.samefile(process.cwd()) and any(
                _LAUNCHER.search(word) for word in process.cmdline()
            ):
                return process
        return None


def _await_end(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + _STOP_TIMEOUT
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            # A zombie has ended; in a container, nobody may ever reap it.
            while process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    process.kill()
                    break
                time.sleep(0.02)
