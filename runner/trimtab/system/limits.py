"""How many plays and connections fit in this container at once."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MIB = 2**20
_RUNNER_MEMORY = 256 * _MIB
_PLAY_MEMORY = 160 * _MIB
_PLAYS_PER_CPU = 2  # a play spends much of its time waiting
_MOST_PLAYS = 32
_ENOUGH_DESCRIPTORS = 2**16


def default_workers(root: Path = Path("/")) -> int:
    cpus = min([len(os.sched_getaffinity(0)), *_cpu_limits(root)])
    machine_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    memory = min([machine_memory, *_memory_limits(root)])
    by_cpu = math.ceil(cpus) * _PLAYS_PER_CPU
    return max(1, min(by_cpu, (memory - _RUNNER_MEMORY) // _PLAY_MEMORY, _MOST_PLAYS))


def claim_descriptors() -> int:
    """Raise the soft limit on open files, as Go's runtime does, and return it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = max(soft, min(hard, _ENOUGH_DESCRIPTORS))
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return soft


def _cpu_limits(root: Path) -> Iterator[float]:
    for group in _groups(root, "cpu"):
        v2 = _numbers(group / "cpu.max")
        match v2 or _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                yield quota / period


def _memory_limits(root: Path) -> Iterator[int]:
    for group in _groups(root, "memory"):
        yield from _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """Yield our cgroup and all above it, in v1 and v2. A container may see only the top."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount = root / "sys/fs/cgroup" / (controller if controllers else "")
                own = Path(path.lstrip("/"))
                yield from (mount / each for each in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    try:
        return [int(word) for word in path.read_text().split()]
    except (OSError, ValueError):  # absent, or "max"
        return []
