"""The chaos test at length, with one replica's use of the machine sampled throughout.

    python benchmarks/soak.py [--minutes 15] [--seed 1] [--shards 6]

That replica is paused and cut off like the others but never killed, so that a leak would show.
"""

import argparse
import os
import random
import time
from contextlib import closing
from pathlib import Path

import psutil
from lab import Chaos, new_cluster, new_project

FAULTS = ("kill", "terminate", "pause", "blackhole", "refuse")


def sample(process: psutil.Process, root: Path) -> str:
    disk = sum(len(files) for _, _, files in os.walk(root))
    return (
        f"{process.memory_info().rss / 2**20:6.1f} MiB {process.num_fds():3} descriptors "
        f"{process.num_threads():2} threads {len(process.children(recursive=True)):2} descendants "
        f"{disk:5} files"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shards", type=int, default=6, help="0 for a single leader.")
    options = parser.parse_args()
    chance, struck = random.Random(options.seed), 0
    with (
        new_cluster() as cluster,
        new_project(cluster) as project,
        closing(
            Chaos(project, options.seed, f"--shards={options.shards}", lease_seconds=15)
        ) as chaos,
    ):
        watched, started = chaos.replicas[0], time.monotonic()
        process = psutil.Process(watched.operator.process.pid)
        while (minutes := (time.monotonic() - started) / 60) < options.minutes:
            print(f"{minutes:4.1f} min {sample(process, watched.root)}", flush=True)
            chaos.rage(chance.choices(FAULTS, k=3), immortal=watched)
            struck += 3
        stamps = chaos.check(timeout=1200)
        runs = sum(len({stamp["run"] for stamp in history}) for history in stamps.values())
        print(f"settled  {sample(process, watched.root)}")
        print(f"{struck} faults, {len(stamps)} resources, {runs} runs: none lost, none overlapped")


if __name__ == "__main__":
    main()
