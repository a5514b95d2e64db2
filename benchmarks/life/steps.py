"""The steps of a life, and how each is known to be over."""

import contextlib
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import reconcile_rig as rig
from benchmarks.life import kubelet, pod
from benchmarks.life.cluster import Cluster, beside
from benchmarks.life.record import Ending, Record, Step
from benchmarks.life.story import Story

_START_SECONDS = 180
_FAILURES = 2


@dataclass(frozen=True)
class Bounds:
    """A step is over after `quiet` seconds of rest, and given up after `runs` or `seconds`."""

    quiet: int
    runs: int
    seconds: int


class Life:
    def __init__(self, story: Story, cluster: Cluster, bounds: Bounds, logs: Path) -> None:
        self._story, self._cluster, self._bounds, self._logs = story, cluster, bounds, logs
        (self._sample,) = story.read(story.sample, cluster.kubectl)
        self._counted: dict[pod.Replica, int] = {}
        self.steps: dict[str, Step] = {}

    def live(self, subject: rig.Subject, backup: Path | None) -> None:
        story, cluster = self._story, self._cluster
        cluster.mark_installed(but=set())
        with contextlib.ExitStack() as stack:
            with self._running(subject) as replica:
                _await(replica, "leader_election_master_status", 1)
                self._on_sample("create")
                if not story.waits_for_pods:
                    self._settle("create", replica)
                stack.enter_context(self._pods())
                self._settle("ready", replica)
                self._on_sample("patch", "--type=merge", f"--patch={json.dumps(story.edit)}")
                self._settle("edit", replica)
                cluster.call(*story.drift)
                self._settle("drift", replica)
            # Only ansible-operator keeps its Lease, and waiting that out would show nothing.
            cluster.call("delete", "leases", "--all")
            with self._running(subject) as replica:
                _await(replica, "leader_election_master_status", 1)
                self._settle("restart", replica)
                if backup:
                    cluster.back_up(backup)
                self._delete(replica)

    def take_over(self, subject: rig.Subject, reference: rig.Subject, made: Record) -> None:
        """A rolling update, on the cluster as the reference's own life left it."""
        self._cluster.mark_installed(but=set(made.life["restart"].objects))
        self._cluster.call("delete", "leases", "--all")
        with self._pods(), contextlib.ExitStack() as old_pod:
            old = old_pod.enter_context(self._running(reference, f"{subject.name}-replaced"))
            _await(old, "leader_election_master_status", 1)
            with self._running(subject) as new:
                _await(new, "leader_election_master_status", 0)
                time.sleep(3)
                if new.metric("controller_runtime_active_workers") or new.runs():
                    raise RuntimeError(f"{subject.name} works while {reference.name} leads")
                old_pod.close()
                _await(new, "leader_election_master_status", 1)
                self._settle("switch", new)
                self._delete(new)

    def _delete(self, replica: pod.Replica) -> None:
        self._on_sample("delete", "--wait=false")
        self._settle("delete", replica)

    def _on_sample(self, *words: str) -> str:
        return self._cluster.call(*words, "--filename=-", objects=[self._sample])

    def _running(self, subject: rig.Subject, name: str = "") -> AbstractContextManager[pod.Replica]:
        log = self._logs / f"{name or subject.name}.log"
        return pod.running(subject, self._story, self._cluster, log)

    @contextlib.contextmanager
    def _pods(self) -> Iterator[None]:
        cluster = self._cluster
        with cluster.simulated_pods():
            cluster.call("wait", "pod/operator", "--for=condition=Ready", "--timeout=120s")
            node = cluster.call("get", "pod/operator", "--output=jsonpath={.spec.nodeName}")
            status = {
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.PORT}},
            }
            patch = f"--patch={json.dumps({'status': status})}"
            cluster.call("patch", "node", node, "--subresource=status", "--type=merge", patch)
            yield

    def _settle(self, name: str, replica: pod.Replica) -> None:
        began, before = time.monotonic(), self._counted.get(replica, 0)
        ending = self._await_ending(replica, before)
        runs = replica.runs()[before:]
        self._counted[replica] = before + len(runs)
        self.steps[name] = Step(ending=ending, runs=runs, objects=self._cluster.objects())
        print(f"  {name}: {ending}, {len(runs)} runs, {time.monotonic() - began:.0f} s", flush=True)

    def _await_ending(self, replica: pod.Replica, before: int) -> Ending:
        began = stirred = time.monotonic()
        seen, states, pods = 0, list[object](), list[str]()
        while time.monotonic() - began < self._bounds.seconds:
            time.sleep(0.5)
            idle, runs = replica.is_idle(), replica.runs()[before:]
            failed = [run.result == "failed" for run in runs]
            if not idle or len(runs) > seen:
                stirred = time.monotonic()
            if self._story.periodic and len(runs) > seen:
                states.append(self._state())
                # The first of the three runs may have begun before the step did.
                if states[-3:] == [states[-1]] * 3 and not any(failed[-3:]):
                    return "settled"
            seen = len(runs)
            if failed[-_FAILURES:] == [True] * _FAILURES:
                return "failing"
            if seen > self._bounds.runs:
                break
            if time.monotonic() - stirred > self._bounds.quiet:
                pods, earlier = self._cluster.unready_pods(), pods
                if pods == earlier and not self._is_due(replica):
                    return "settled"
                stirred = time.monotonic()
        return "unsettled"

    def _is_due(self, replica: pod.Replica) -> bool:
        """Whether a retry or the period must still bring a run."""
        has_failed = any(run.result == "failed" for run in replica.runs()[-1:])
        if not (has_failed or self._story.periodic):
            return False
        return bool(self._on_sample("get", "--ignore-not-found"))

    def _state(self) -> object:
        """All but the conditions, which every run rewrites."""
        objects = self._cluster.objects()
        for each in objects.values():
            del each["metadata"]["resourceVersion"]
            for key in ("conditions", "trimtab"):
                each.get("status", {}).pop(key, None)
        return objects


def _await(replica: pod.Replica, metric: str, value: int) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while replica.metric(metric) != value:
        if time.monotonic() > deadline:
            raise RuntimeError(f"{metric} was not {value} after {_START_SECONDS} s")
        time.sleep(0.5)


@contextlib.contextmanager
def staged(story: Story, bounds: Bounds, logs: Path, backup: Path | None = None) -> Iterator[Life]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="life-")))
        cluster = stack.enter_context(Cluster(folder, story, backup).running())
        cluster.install()
        stack.enter_context(pod.furnished(story, cluster))
        stack.enter_context(kubelet.answering(story.exec_answers, folder))
        if story.companion:
            stack.enter_context(beside(story.companion))
        yield Life(story, cluster, bounds, logs)
