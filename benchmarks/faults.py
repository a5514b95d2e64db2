"""Measure how long the runner takes to get over each fault, at its default settings.

    python benchmarks/faults.py [--rounds 3] [FAULT ...]

Each figure runs from the fault (or its end) to a written verdict, or to the process's exit.
"""

import argparse
import random
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lab import GATE_TASK, Gate, Operator, Project, is_alive, new_cluster, new_project

STUBBORN = GATE_TASK.replace("cd {{", "trap '' TERM; cd {{")
SHUTDOWN_TIMEOUT = 5


def settle(project: Project, operator: Operator) -> None:
    """Wait a while by chance, so that the fault meets renewals and watches at any phase."""
    operator.wait_success(project.create())
    time.sleep(random.uniform(0, 6))


def until_reconciled(project: Project, since: float) -> float:
    project.wait_condition(project.create())
    return time.monotonic() - since


def take_over(project: Project, strike: Callable[..., None]) -> float:
    relay = project.relay()
    leader = project.start(*project.election(15), kubeconfig=relay.kubeconfig)
    leader.wait_for("Acquired the lease")
    project.start(*project.election(15)).wait_for("Standing by")
    settle(project, leader)
    since = time.monotonic()
    strike(leader, relay)
    return until_reconciled(project, since)


def leader_cut_off(project: Project) -> float:
    return take_over(project, lambda _, relay: relay.blackhole())


def leader_killed(project: Project) -> float:
    return take_over(project, lambda leader, _: leader.stop(signal.SIGKILL))


def leader_stopped(project: Project) -> float:
    def stop(leader: Operator, _relay: object) -> None:
        leader.process.terminate()
        leader.wait_for("Shutting down")

    return take_over(project, stop)


def connections_frozen(project: Project) -> float:
    relay = project.relay()
    settle(project, project.start(kubeconfig=relay.kubeconfig))
    relay.freeze()
    return until_reconciled(project, time.monotonic())


def api_lost_for_10s(project: Project) -> float:
    relay = project.relay()
    settle(project, project.start(*project.election(15), kubeconfig=relay.kubeconfig))
    relay.refuse()
    time.sleep(10)
    relay.heal()
    return until_reconciled(project, time.monotonic())


def balancer_blackholed(project: Project) -> float:
    relay, other = project.relay(), f"--api-server={project.cluster.server}"
    settle(project, project.start(*project.election(15), other, kubeconfig=relay.kubeconfig))
    relay.blackhole()
    return until_reconciled(project, time.monotonic())


def shutdown_past_timeout(project: Project) -> float:
    """With a task that ignores SIGTERM, and a blackholed API."""
    relay, gate = project.relay(), Gate(project)
    timeout = f"--graceful-shutdown-timeout={SHUTDOWN_TIMEOUT}s"
    operator = project.start(*project.election(15), timeout, kubeconfig=relay.kubeconfig)
    project.create(gate.spec)
    gate.wait()
    family, since = operator.descendants(), time.monotonic()
    relay.blackhole()
    operator.stop()
    while any(map(is_alive, family)):
        time.sleep(0.01)
    return time.monotonic() - since - SHUTDOWN_TIMEOUT


FAULTS = {
    fault.__name__: fault
    for fault in (
        leader_cut_off,
        leader_killed,
        leader_stopped,
        connections_frozen,
        api_lost_for_10s,
        balancer_blackholed,
        shutdown_past_timeout,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=", ".join(FAULTS))
    parser.add_argument("--rounds", type=int, default=3, help="They run side by side.")
    options = parser.parse_args()
    with new_cluster() as cluster, ThreadPoolExecutor(options.rounds) as rounds:

        def measure(name: str) -> float:
            with new_project(cluster) as project:
                project.watch(STUBBORN)
                return FAULTS[name](project)

        for name in options.faults or FAULTS:
            seconds = sorted(rounds.map(measure, [name] * options.rounds))
            print(f"{name:24}", *(f"{each:5.1f} s" for each in seconds), flush=True)


if __name__ == "__main__":
    main()
