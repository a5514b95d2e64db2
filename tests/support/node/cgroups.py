"""The node's own cgroups, so that the kubelet and runc never write to the machine's."""

import os
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
_PREFIX = "trimtab-node-"
# Not "memory": pods stay under whatever memory limit the tests themselves have.
_V1_CONTROLLERS = {"blkio", "cpu", "cpuacct", "cpuset", "devices", "freezer", "pids"}


def is_v2():
    return (ROOT / "cgroup.controllers").exists()


def v1_hierarchies():
    """Return names such as "pids", or "cpu,cpuacct" where controllers are mounted together."""
    names = [line.split(":")[1] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return [name for name in names if set(name.split(",")) & _V1_CONTROLLERS]


def _parents():
    return [ROOT] if is_v2() else [ROOT / name for name in v1_hierarchies()]


def create():
    """Make one cgroup in each hierarchy, named after this process."""
    groups = [parent / f"{_PREFIX}{os.getpid()}" for parent in _parents()]
    for group in groups:
        group.mkdir(exist_ok=True)
        if group.parent.name == "cpuset":  # it admits no process until these are set
            for name in ("cpuset.cpus", "cpuset.mems"):
                (group / name).write_text((group.parent / name).read_text())
    return groups


def join(groups):
    for group in groups:
        (group / "cgroup.procs").write_text(str(os.getpid()))


def remove(groups, timeout=30):
    deadline = time.monotonic() + timeout
    for group in groups:
        while True:
            for folder, _, _ in os.walk(group, topdown=False):
                with suppress(OSError):  # busy until its last process is gone
                    Path(folder).rmdir()
            if not group.exists() or time.monotonic() > deadline:
                break
            time.sleep(0.05)


def abandoned():
    """Return the cgroups of keepers that were killed before they could clean up."""
    return [
        group
        for parent in _parents()
        for group in parent.glob(f"{_PREFIX}*")
        if not Path("/proc", group.name.removeprefix(_PREFIX)).exists()
    ]
