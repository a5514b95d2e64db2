"""Measure how throughput grows with replicas, on a role that mostly waits.

python benchmarks/shards.py [--resources 300] [--wait 2]
"""

import argparse
import time

from lab import SUCCESS, Project, eventually, new_cluster, new_project

SHARDS = 12


def runs_per_minute(project: Project, replicas: int, resources: int, wait: float) -> float:
    project.watch(f"- ansible.builtin.command: sleep {wait}")
    flags = [*project.election(15), f"--shards={SHARDS}", "--max-concurrent-reconciles=2"]
    operators = [project.start(*flags).wait_ready() for _ in range(replicas)]
    share = SHARDS // replicas
    eventually(lambda: all(o.metric("leader_election_master_status") == share for o in operators))
    started = time.monotonic()
    for _ in range(resources):
        project.create()
    eventually(
        lambda: sum(len(operator.logs(SUCCESS)) for operator in operators) >= resources,
        timeout=3600,
        interval=0.5,
    )
    return resources * 60 / (time.monotonic() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resources", type=int, default=300)
    parser.add_argument("--wait", type=float, default=2, help="Seconds that each run sleeps.")
    options = parser.parse_args()
    rates = []
    with new_cluster() as cluster:
        for replicas in (1, 3):
            with new_project(cluster) as project:
                rates.append(runs_per_minute(project, replicas, options.resources, options.wait))
            print(
                f"{replicas} replicas: {rates[-1]:.0f} a minute, {rates[-1] / rates[0]:.2f} times"
            )


if __name__ == "__main__":
    main()
