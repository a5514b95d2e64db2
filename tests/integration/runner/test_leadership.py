"""Only one replica works on a resource, and only a replica that can work leads."""

import signal
import time
from collections import Counter

import psutil
import pytest

from support.cluster import Refused, unique
from support.gate import GATE_TASK, Gate
from support.operator import FAILURE, SUCCESS, config_map, is_alive
from support.waiting import eventually
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.errors import FencedError
from trimtab.model.objects import GVK, Key
from trimtab.model.shards import shard_of

ACQUIRED, LOST = "Acquired the lease", "Lost the lease"
LEASE = ("coordination.k8s.io/v1", "Lease")


@pytest.fixture(autouse=True)
def one_watch(project):
    project.watch(GATE_TASK)


def leader_and_standby(project, *flags, **leader_options):
    leader = project.start(*project.election(), *flags, **leader_options)
    leader.wait_for(ACQUIRED)
    standby = project.start(*project.election())
    standby.wait_for("Standing by")
    return leader, standby


@pytest.mark.slow
def test_a_leader_that_is_cut_off_stops_first_and_can_lead_again(project):
    relay, gate = project.relay(), Gate(project)
    leader, standby = leader_and_standby(project, kubeconfig=relay.kubeconfig)
    standby.wait_ready()
    thing = project.create(gate.spec)
    gate.wait()
    [play] = [
        each for each in leader.descendants() if "until [ -e open ]" in " ".join(each.cmdline())
    ][:1]

    relay.blackhole()
    standby.wait_for(ACQUIRED)
    assert leader.logs(LOST)
    gate.wait()
    assert not is_alive(play)
    gate.open()
    standby.wait_success(thing)

    relay.heal()
    leader.wait_for("Standing by")
    assert standby.stop() == 0
    assert project.lease_holder() != standby.identity
    leader.wait_success(thing)


@pytest.mark.slow
def test_a_paused_leaders_writes_are_refused_when_it_wakes(cluster, project):
    leader, standby = leader_and_standby(project)
    gate = Gate(project)
    project.create(gate.spec)
    stale_run = gate.wait()
    path = stale_run.path("v1", "ConfigMap", None, project.namespace)
    assert stale_run.request("GET", "/version")
    proxy = leader.run_process()
    paused = [psutil.Process(leader.process.pid), proxy.parent(), proxy]
    for process in paused:
        process.suspend()
    try:
        standby.wait_for(ACQUIRED)
        # The write is already waiting in the socket when the proxy wakes, before all who could
        # tell it of the loss.
        connection = stale_run._http.connection_from_url(stale_run.server)._get_conn()
        headers = stale_run._headers | {"Content-Type": "application/json"}
        connection.request("POST", path, body='{"metadata": {"name": "late"}}', headers=headers)
        proxy.resume()
        answer = connection.getresponse()
        assert (answer.status, b"no longer holds the lease" in answer.data) == (403, True)
    finally:
        for process in reversed(paused):
            process.resume()
    leader.wait_for(LOST)
    assert cluster.get("v1", "ConfigMap", "late", project.namespace) is None
    gate.open()


@pytest.mark.slow
def test_the_play_of_a_frozen_leader_is_ended_without_it(project):
    leader, standby = leader_and_standby(project)
    gate = Gate(project)
    thing = project.create(gate.spec)
    gate.wait()
    [play] = [each for each in leader.run_process().parent().children() if each.children()]
    leader.process.send_signal(signal.SIGSTOP)
    standby.wait_for(ACQUIRED)
    eventually(lambda: not is_alive(play))
    leader.process.send_signal(signal.SIGCONT)
    leader.wait_for(LOST)
    gate.open()
    standby.wait_success(thing)
    assert not leader.logs(SUCCESS, FAILURE, name=thing["metadata"]["name"])


async def test_the_fence_is_checked_with_the_connection_open_and_nothing_sent(cluster, namespace):
    def lapsed():
        raise FencedError

    client = Client(await Credentials.load(cluster.env))
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    try:
        with pytest.raises(FencedError):
            await client.request("POST", path, config_map("late"), fence=lapsed)
        assert await client.find(f"{path}/late") is None
    finally:
        await client.close()


def test_anothers_lease_is_judged_by_its_changes_not_by_its_clock(cluster, project):
    def renew(year, tick):
        stamp = f"{year}-01-01T00:00:00.{tick:06}Z"
        spec = {"holderIdentity": "ansible-operator", "leaseDurationSeconds": 5, "renewTime": stamp}
        lease = {"apiVersion": LEASE[0], "kind": LEASE[1], "metadata": {"name": "leader"}}
        cluster.apply(lease | {"spec": spec}, project.namespace)

    renew(1999, 0)
    operator, tick = project.start(*project.election()), 0
    while not operator.logs("Standing by") or (tick := tick + 1) < 28:
        renew(1999, time.monotonic_ns() % 10**6)
        time.sleep(0.25)
    assert not operator.logs(ACQUIRED)
    renew(2999, 0)
    operator.wait_for(ACQUIRED)
    assert project.lease_holder() == operator.identity


def test_a_leader_with_dead_watches_resigns(cluster, project):
    account = cluster.new_account(project.namespace)
    cluster.grant(
        account, [{"apiGroups": ["coordination.k8s.io"], "resources": ["*"], "verbs": ["*"]}]
    )
    sight = cluster.grant(
        account, [{"apiGroups": [project.group], "resources": ["*"], "verbs": ["*"]}]
    )
    relay = project.relay(account)
    leader, standby = leader_and_standby(project, kubeconfig=relay.kubeconfig)
    cluster.delete(sight)
    relay.reset()
    assert "watches are dead" in leader.wait_for("Giving up the lease")["reason"]
    standby.wait_success(project.create())


def test_a_leader_with_a_broken_engine_resigns(project):
    broken = project.directory / "broken"
    project.write(
        "site/sitecustomize.py",
        f"""
        import os, sys
        if os.path.exists({str(broken)!r}) and "trimtab.engine" in str(sys.orig_argv):
            os._exit(1)
        """,
    )
    leader, standby = leader_and_standby(project, PYTHONPATH=str(project.directory / "site"))
    broken.touch()
    for process in leader.descendants():
        process.kill()
    assert "engine" in leader.wait_for("Giving up the lease")["reason"]
    standby.wait_success(project.create())
    eventually(lambda: "engine" in leader.probe("/readyz")[1])


def test_a_short_outage_restarts_nothing(project):
    relay, gate = project.relay(), Gate(project)
    operator = project.start(*project.election(60), kubeconfig=relay.kubeconfig)
    thing = project.create(gate.spec)
    run = gate.wait()
    relay.refuse()
    operator.wait_for("Cannot use the lease")
    with pytest.raises(Refused, match=r"503.*cannot reach"):
        run.request("GET", "/version")
    relay.heal()
    run.apply(config_map(unique("after")), project.namespace)
    gate.open()
    operator.wait_success(thing)
    assert (len(operator.causes(thing)), operator.logs(LOST)) == (1, [])


def shares(cluster, project):
    leases = cluster.list(*LEASE, project.namespace)
    return Counter(
        e["spec"]["holderIdentity"] for e in leases if "-shard-" in e["metadata"]["name"]
    )


def one_name_per_shard(project, count):
    keys = [Key(GVK(project.group, "v1", "Thing"), project.namespace, f"n{n}") for n in range(200)]
    return {shard_of(key, count): key.name for key in keys}.values()


@pytest.mark.slow
def test_shards_are_shared_evenly_and_handed_over_only_when_idle(cluster, project):
    flags = [*project.election(9), "--shards=4", "--graceful-shutdown-timeout=100s"]
    first = project.start(*flags, "--max-concurrent-reconciles=8")
    gates = [Gate(project) for _ in range(4)]
    things = [
        project.create(gate.spec, name=name)
        for gate, name in zip(gates, one_name_per_shard(project, 4), strict=True)
    ]
    for gate in gates:
        gate.wait()

    second = project.start(*flags)
    first.wait_for("Giving up the lease", count=2)
    assert shares(cluster, project) == {first.identity: 4}
    for gate in gates:
        gate.open()
    eventually(lambda: shares(cluster, project) == {first.identity: 2, second.identity: 2})
    assert not first.logs("Abandoning a run")

    first.stop(signal.SIGKILL)
    for thing in things:
        project.edit(thing, n=1)
    for thing in things:
        project.wait_condition(thing)
    assert shares(cluster, project) == {second.identity: 4}
    eventually(
        lambda: (
            sum(
                "-member-" in e["metadata"]["name"] for e in cluster.list(*LEASE, project.namespace)
            )
            == 1
        )
    )


@pytest.mark.slow
def test_replicas_that_disagree_on_the_layout_take_turns(project):
    thing = project.create()
    working = project.start(*project.election(), "--shards=2")
    working.wait_success(thing)
    for flags in (["--shards=3"], [], ["--shards=2"]):
        waiting = project.start(*project.election(), *flags)
        waiting.wait_for("Standing by")
        assert not waiting.logs(ACQUIRED)
        working.stop()
        waiting.wait_success(thing)
        working = waiting
