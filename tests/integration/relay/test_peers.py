"""Several replicas on one API server: groups apart, groups wrongly alike, and peers that vanish.

The site "west" cannot be reached: its replica advertises a port that the test holds.
"""

import asyncio
import itertools
import signal
import socket
from contextlib import closing

import pytest

from support.relay import (
    BlackHole,
    ask,
    following,
    located,
    naming,
    replica_name,
    replicas,
    trimtab,
)
from support.waiting import eventually
from trimtab.model.objects import GVK, Key
from trimtab.model.shards import shard_of
from trimtab.observe.relay.viewer.gather import Answers
from trimtab.observe.relay.viewer.streams import Opener
from trimtab.observe.relay.viewer.timeline import latest_runs

SHARDS = 3


class Sites:
    def __init__(self, project, firewall):
        project.watch('- debug: {msg: "hello {{ word }}"}')
        self.project, self.cluster, self.firewall = project, project.cluster, firewall
        self._numbers = itertools.count()

    def start(self, group, *, walled=False):
        return self.project.start(
            "--leader-elect",
            "--leader-election-id=sites",
            f"--leader-election-namespace={self.project.namespace}",
            "--leader-elect-lease-duration=8s",
            "--leader-elect-renew-deadline=7s",
            f"--shards={SHARDS}",
            f"--peer-group={group}",
            *[f"--relay-advertise-address={self.firewall.address}"] * walled,
        )

    def roster(self):
        return replicas(self.cluster, self.project.namespace)

    def settle(self, *operators):
        names = {replica_name(each) for each in operators}

        def even():
            found = self.roster()
            assert set(found) == names
            return all(len(each["shards"]) == SHARDS // len(names) for each in found.values())

        eventually(even)

    def thing_on(self, operator):
        """Create a resource in a shard of this replica's, and wait for its first run."""
        [shard] = self.roster()[replica_name(operator)]["shards"]
        gvk, namespace = GVK(self.project.group, "v1", "Thing"), self.project.namespace
        names = (f"thing-{number}" for number in self._numbers)
        name = next(n for n in names if shard_of(Key(gvk, namespace, n), SHARDS) == shard)
        operator.wait_success(thing := self.project.create({"word": "first"}, name=name))
        return thing

    def rerun(self, operator, thing, word):
        before = len(operator.causes(thing))
        self.project.edit(thing, word=word)
        operator.wait_success(thing, before + 1)

    def ask(self, thing, via=None):
        return asyncio.run(ask(self.cluster, thing, replica_name(via) if via else ""))


@pytest.fixture
def sites(project):
    with closing(BlackHole()) as firewall:
        yield Sites(project, firewall)


def assert_untroubled(operator):
    assert operator.process.poll() is None and operator.probe("/readyz")[0] == 200
    assert not operator.metric("trimtab_auxiliary_restarts_total")
    assert not operator.logs(level="error")


@pytest.mark.slow
def test_no_peer_near_or_far_troubles_a_replica(sites, tmp_path):
    near, beside = sites.start("east"), sites.start("east")
    far = sites.start("west", walled=True)
    sites.settle(near, beside, far)
    things = {each: sites.thing_on(each) for each in (near, beside, far)}

    # Started once, since each replica costs seconds; each part builds on the one before.
    with following(sites.cluster, tmp_path, things[beside], f"--via={replica_name(near)}") as logs:
        groups_that_cannot_reach_each_other(sites, logs, things, near, beside, far)
        assert far.stop() == 0
        eventually(lambda: replica_name(far) not in sites.roster(), timeout=10)
        logs.process.send_signal(signal.SIGINT)
        assert logs.process.wait(120) == 130

    mislabelled = sites.start("east", walled=True)
    sites.settle(near, beside, mislabelled)
    groups_wrongly_set_alike(sites, near, beside, mislabelled)
    several_peers_vanish_at_once(sites, tmp_path, near, beside, mislabelled)


def groups_that_cannot_reach_each_other(sites, logs, things, near, beside, far):
    logs.wait_for("hello first")
    sites.rerun(beside, things[beside], "relayed")
    logs.wait_for("hello relayed")
    assert f"on {replica_name(beside)} " in logs.out
    assert f'missing from replica {replica_name(far)} in peer group "west"' in logs.err

    via = f"--via={replica_name(near)}"
    elsewhere = trimtab(sites.cluster, "why", *naming(things[far]), via, code=1)
    assert f'runs on replica {replica_name(far)} in peer group "west"' in elsewhere.stderr
    assert 'is in peer group "east", and does not dial "west"' in elsewhere.stderr

    # A viewer with no way to a replica turns to its group unasked.
    [stream], misses = asyncio.run(ask_with_no_way_to(sites, things[beside], beside))
    assert stream.outlook["holds"] and not misses

    assert not sites.firewall.callers
    assert near.metric("trimtab_relay_peers", state="other_group") == 1
    assert near.metric("trimtab_relay_dials_total", result="connected") >= 1
    assert beside.metric("trimtab_relay_dials_total") == 0, "nobody dials without a client"
    for operator in (near, beside, far):
        assert_untroubled(operator)


async def ask_with_no_way_to(sites, thing, operator):
    async with located(sites.cluster, thing) as target:
        east = [each for each in await target.replicas() if each.group == "east"]
        entry, wanted = sorted(east, key=lambda each: each.name == replica_name(operator))
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            wanted = wanted.model_copy(update={"address": f"127.0.0.1:{closed.getsockname()[1]}"})
            opener = Opener(target, 1, output=False, follow=False)
            answers = Answers(target.key, *await opener.open([entry, wanted], [entry, wanted]))
        await answers.close()
        return [each for each in answers.streams if each.replica is wanted], answers.misses


def groups_wrongly_set_alike(sites, near, beside, mislabelled):
    ours, theirs = sites.thing_on(near), sites.thing_on(mislabelled)
    assert not sites.firewall.callers

    async def ask_while_running():
        asking = asyncio.gather(*(ask(sites.cluster, theirs, replica_name(near)) for _ in "ab"))
        await asyncio.to_thread(eventually, lambda: sites.firewall.callers)
        await asyncio.to_thread(sites.rerun, near, ours, "meanwhile")
        return await asking

    for answers in asyncio.run(ask_while_running()):
        [miss] = answers.misses
        assert miss.replica.name == replica_name(mislabelled) and not answers.holder
        assert "no answer from" in str(miss) and "different values of --peer-group" in str(miss)

    def refused_without_a_dial():
        dialled = len(sites.firewall.callers)
        assert "will not dial it for" in str(sites.ask(theirs, near).misses[0])
        return len(sites.firewall.callers) == dialled

    eventually(refused_without_a_dial)
    assert near.metric("trimtab_relay_peers", state="unreachable") == 1
    assert len(near.logs("Cannot reach a peer", peer=replica_name(mislabelled))) == 1
    sites.rerun(mislabelled, theirs, "unseen")
    for operator in (near, beside, mislabelled):
        assert_untroubled(operator)


def several_peers_vanish_at_once(sites, tmp_path, near, beside, mislabelled):
    ours, moving = sites.thing_on(near), sites.thing_on(beside)
    with following(sites.cluster, tmp_path, moving, f"--via={replica_name(near)}") as logs:
        logs.wait_for("=== Succeeded")
        eventually(lambda: beside.metric("trimtab_relay_clients") == 1)
        # One falls silent in the middle of a stream, as when its node loses power.
        beside.process.send_signal(signal.SIGSTOP)
        mislabelled.stop(signal.SIGKILL)

        sites.rerun(near, ours, "undisturbed")
        sites.settle(near)
        eventually(lambda: near.metric("trimtab_relay_peers") == 0)
        near.wait_success(moving)
        logs.wait_for("=== Succeeded", 2)
        assert logs.out.count("hello first") == 2 and f"on {replica_name(near)} " in logs.out
    assert_untroubled(near)

    # It wakes, announces itself anew, and the resource's runs then lie on two replicas.
    beside.process.send_signal(signal.SIGCONT)
    eventually(lambda: replica_name(beside) in sites.roster())
    answers = sites.ask(moving)
    assert not answers.misses
    order = [run["replica"] for run in latest_runs(answers.history, 20)]
    assert order[:2] == [replica_name(beside), replica_name(near)]
