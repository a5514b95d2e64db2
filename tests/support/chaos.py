"""Three replicas and 50 resources, under seeded edits, deletions, kills, pauses and partitions.

Each run stamps its resource's ConfigMap twice with its own id. The API server's history of those
stamps shows whether two runs of one resource ever wrote at the same time.
"""

import json
import random
import signal
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from itertools import groupby

from support.cluster import Refused
from support.operator import ENGINE, config_map
from support.waiting import eventually

RESOURCES, REPLICAS = 50, 3
# Every resource needs a run, and a cold one takes up to 20 s on a loaded machine.
SECONDS_TO_SETTLE = 1200 if ENGINE == "cold" else 400
TASKS = """
- set_fact:
    run: "{{ lookup('env', 'KUBECONFIG') | basename }}"
    uid: "{{ (lookup('env', 'TRIMTAB_RESOURCE') | from_json).uid }}"
- kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ uid }}", namespace: "{{ ansible_operator_meta.namespace }}"}
      data: {run: "{{ run }}", step: "{{ item }}", value: "{{ value }}", state: "{{ state }}"}
  loop: [begin, end]
  loop_control: {pause: 0.2}
"""


class Replica:
    def __init__(self, project, flags, number):
        self._project = project
        self.root = project.directory / f"replica-{number}"
        self._flags = [*flags, f"--run-root={self.root}"]
        self.relay = project.relay()
        self.restart()

    def restart(self):
        self.operator = self._project.start(*self._flags, kubeconfig=self.relay.kubeconfig)

    def kill(self):
        self.operator.stop(signal.SIGKILL)
        return self.restart

    def terminate(self):
        self.operator.stop()
        return self.restart

    def pause(self):
        self.operator.process.send_signal(signal.SIGSTOP)
        return lambda: self.operator.process.send_signal(signal.SIGCONT)

    def blackhole(self):
        self.relay.blackhole()
        return self.relay.heal

    def refuse(self):
        self.relay.refuse()
        return self.relay.heal


class Chaos:
    def __init__(self, project, seed, *flags, lease_seconds=9):
        self._project, self._cluster = project, project.cluster
        self._random, self._lease_seconds = random.Random(seed), lease_seconds
        finalizer = {"name": "example.com/chaos", "vars": {"state": "finalized"}}
        project.watch(TASKS, vars={"state": "live"}, finalizer=finalizer, maxRunnerArtifacts=2)
        self._history = project.directory / "history"
        path = f"/api/v1/namespaces/{project.namespace}/configmaps?watch=1&resourceVersion=0"
        with self._history.open("w") as history:
            command = [self._cluster.kubectl_path, "get", "--raw", f"{path}&timeoutSeconds=86400"]
            self._recorder = subprocess.Popen(command, env=self._cluster.env, stdout=history)
        flags = [*project.election(lease_seconds), "--max-concurrent-reconciles=2", *flags]
        self.replicas = [Replica(project, flags, number) for number in range(REPLICAS)]
        self._things = [project.create({"value": "v0"}) for _ in range(RESOURCES)]
        self._deleted = []

    def close(self):
        self._recorder.kill()
        self._recorder.wait()

    def rage(self, faults, immortal=None):
        """Strike a working replica with each fault in turn, while users go on editing."""
        for fault in faults:
            victim = self._random.choice(eventually(self._working))
            self._use(seconds=2)
            spared = victim is immortal and fault in ("kill", "terminate")
            undo = getattr(victim, "pause" if spared else fault)()
            self._use(seconds=self._lease_seconds * self._random.choice([0.3, 1.3]))
            undo()

    def check(self, timeout=SECONDS_TO_SETTLE):
        """Wait for the dust to settle, and then hold the runner to its promises."""

        def settled():
            stamps = self._stamps()
            for thing in self._things:
                last = stamps[thing["metadata"]["uid"]][-1:]
                assert [(s["value"], s["step"]) for s in last] == [(thing["spec"]["value"], "end")]
            left = self._cluster.list(self._things[0]["apiVersion"], "Thing")
            assert len(left) == RESOURCES
            return stamps

        stamps = eventually(settled, timeout, interval=1)
        for thing in self._things:
            self._project.wait_condition(thing)
        for uid in self._deleted:
            assert ("finalized", "end") in [(s["state"], s["step"]) for s in self._stamps()[uid]]
        for uid, history in stamps.items():
            runs = [run for run, _ in groupby(stamp["run"] for stamp in history)]
            assert len(runs) == len(set(runs)), f"runs of {uid} overlapped: {history}"
        return stamps

    def _working(self):
        leases = self._cluster.list("coordination.k8s.io/v1", "Lease", self._project.namespace)
        names = [
            e["spec"].get("holderIdentity")
            for e in leases
            if "-shard-" in e["metadata"]["name"] or e["metadata"]["name"] == "leader"
        ]
        return [each for each in self.replicas if each.operator.identity in names]

    def _use(self, seconds):
        for _ in range(round(seconds * 2)):
            index = self._random.randrange(RESOURCES)
            action, value = self._random.random(), f"v{self._random.getrandbits(32)}"
            thing = self._cluster.refresh(self._things[index])
            if action < 0.2 and thing["metadata"].get("finalizers"):
                self._cluster.delete(thing)
                self._deleted.append(thing["metadata"]["uid"])
                self._things[index] = self._project.create({"value": value})
            elif action < 0.3:
                drifted = config_map(thing["metadata"]["uid"], namespace=self._project.namespace)
                with suppress(Refused):  # not made yet
                    self._cluster.patch(drifted, {"data": {"value": value}})
            else:
                self._things[index] = self._project.edit(thing, value=value)
            time.sleep(0.5)

    def _stamps(self):
        stamps = defaultdict(list)
        for line in self._history.read_text().split("\n")[:-1]:
            if "run" in (obj := json.loads(line)["object"]).get("data", {}):
                stamps[obj["metadata"]["name"]].append(obj["data"])
        return stamps
