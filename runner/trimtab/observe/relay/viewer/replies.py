"""Asks the replicas what they know of a fleet's resources."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

from trimtab.observe.relay import proofs, survey
from trimtab.observe.relay.roster import Replica
from trimtab.observe.relay.viewer.fleet import Fleet, Member
from trimtab.observe.relay.viewer.streams import Dialler, Identity, Miss, identity
from trimtab.observe.relay.wire import Message, Question, RelayError


@dataclass
class Replies:
    rows: dict[Member, list[Message]] = field(default_factory=dict)
    """One from each replica that knows the resource, with the name of that `replica`."""
    misses: list[Miss] = field(default_factory=list)


async def ask_replicas(fleet: Fleet, members: Sequence[Member], via: str = "") -> Replies:
    """All are asked, since after a handover the last run may lie on another than the holder."""
    await fleet.refresh_replicas()  # a long list may have outlasted the passcodes
    replies, dialler = Replies(), Dialler(fleet.client, via)
    misses: dict[Identity, Miss] = {}
    for gvk in dict.fromkeys(member.key.gvk for member in members):
        these = [member for member in members if member.key.gvk == gvk]
        everyone = [each for each in fleet.replicas if gvk in each.kinds]
        wanted = [each for each in everyone if any(each.watches(one.key) for one in these)]
        ask = partial(_ask, dialler, these, fleet.scope.namespace)
        answers, missed = await dialler.reach(wanted, everyone, ask) if wanted else ([], [])
        misses |= {identity(miss.replica): miss for miss in missed}
        for answer in answers:
            for member, row in answer.items():
                replies.rows.setdefault(member, []).append(row)
    replies.misses = list(misses.values())
    return replies


async def _ask(
    dialler: Dialler, members: Sequence[Member], namespace: str, replica: Replica, entry: Replica
) -> dict[Member, Message]:
    if not (replica.steerable and entry.steerable):
        raise RelayError("its release is too old for this")
    resource, context = members[0].resource, (entry.fingerprint, entry.passcode)
    question = Question(
        **resource.gvk._asdict(),
        namespace=namespace if resource.namespaced else "",
        name="",
        runs=1,
        output=False,
        follow=False,
        survey=True,
        replica=replica.name,
        passcode=entry.passcode,
    )
    found = {}
    async with AsyncExitStack() as stack:
        line = await dialler.connect(entry, stack)
        await line.ask(question)
        for start in range(0, len(members), survey.BATCH):
            batch = members[start : start + survey.BATCH]
            tags = [proofs.of_knowing("viewer", each.uid, *context) for each in batch]
            for member, row in zip(batch, await survey.ask(line, tags), strict=True):
                if not row:
                    continue
                proof = proofs.of_knowing("replica", member.uid, *context)
                if not proofs.same(str(row.get("proof")), proof):
                    raise RelayError(f"{entry.name} has not shown that it knows {member.key}")
                found[member] = row | {"replica": replica.name}
    return found
