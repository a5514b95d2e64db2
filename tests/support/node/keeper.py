"""Runs the node in the current folder until standard input closes, then removes every trace.

It has a session of its own and stays outside the node's namespaces, so it outlives both a killed
test run and the node. Killing the node's PID 1 ends every daemon and pod and drops every mount.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support.node import cgroups

_NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup"]


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    directory, groups = Path.cwd(), []
    try:
        cgroups.remove(cgroups.abandoned(), timeout=0)
        groups = cgroups.create()
        _run_node(groups)
    finally:
        cgroups.remove(groups)
        shutil.rmtree(directory, ignore_errors=True)


def _run_node(groups):
    with Path("logs/init.log").open("wb") as log:
        node = subprocess.Popen(
            [
                *("setpriv", "--pdeathsig=KILL"),
                *("unshare", *_NAMESPACES, "--fork", "--kill-child", "--mount-proc"),
                *(sys.executable, "-m", "support.node.init"),
            ],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            preexec_fn=lambda: cgroups.join(groups),
        )
    try:
        print(node.pid, flush=True)
        select.select([sys.stdin], [], [])
    finally:
        with suppress(psutil.NoSuchProcess):
            for init in psutil.Process(node.pid).children():
                os.kill(init.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            node.wait(timeout=20)  # PID 1 is the last of its namespace to go
        node.kill()


if __name__ == "__main__":
    main()
