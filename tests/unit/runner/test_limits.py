import os

import pytest

from trimtab.system.limits import default_workers

GIB = 2**30
V1 = "4:memory:/pod/box\n3:cpu,cpuacct:/pod/box\n"


@pytest.mark.parametrize(
    ("cgroup", "files", "workers"),
    [
        ("0::/\n", {"cpu.max": "50000 100000", "memory.max": 768 * 2**20}, 2),
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, 16),
        ("0::/pod/box\n", {"pod/memory.max": GIB, "pod/box/memory.max": "max"}, 4),
        ("0::/\n", {"memory.max": 2**27}, 1),
        (V1, {"cpu/cpu.cfs_quota_us": 150000, "cpu/cpu.cfs_period_us": 100000}, 4),
        (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 16),
        (V1, {"memory/pod/box/memory.limit_in_bytes": GIB}, 4),
    ],
)
def test_workers_follow_the_containers_limits(tmp_path, monkeypatch, cgroup, files, workers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr(os, "sysconf", lambda name: 2**18)  # 64 GiB
    files = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in {"proc/self/cgroup": cgroup, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(value))
    assert default_workers(tmp_path) == workers
