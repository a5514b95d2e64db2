import asyncio

from trimtab.controller.queue.outcome import Again, Done, Result
from trimtab.controller.queue.schedule import Schedule
from trimtab.controller.queue.work_queue import Gone, WorkQueue
from trimtab.model.cause import Cause, Reason
from trimtab.model.objects import GVK, Key

SITE = GVK("a", "v1", "Site")
KEY, EDIT = Key(SITE, "ns", "one"), Cause(Reason.EDITED)


def open_queue(shard_count=1):
    queue = WorkQueue(Schedule({SITE: None}, 100), shard_count)
    queue.open(0)
    return queue


async def test_a_waiting_worker_is_woken_by_a_cause_and_by_a_timer():
    queue = open_queue()
    waiting = asyncio.create_task(queue.get())
    await asyncio.sleep(0)
    queue.add(KEY, EDIT)
    ticket = await waiting
    assert ticket.causes == (EDIT,)
    queue.done(ticket, Result(Again(0.01)))
    assert (await queue.get()).causes == (Cause(Reason.REQUEUE),)


async def test_a_resource_is_gone_after_its_run_and_before_its_namesakes():
    queue = open_queue()
    queue.add(KEY, EDIT)
    ticket = await queue.get()
    queue.forget(KEY)
    queue.add(KEY, Cause(Reason.CREATED))
    waiting = asyncio.create_task(queue.get())
    await asyncio.sleep(0)
    assert not waiting.done()
    queue.done(ticket, Result(Done()))
    assert await waiting == Gone(KEY)
    assert (await queue.get()).causes == (Cause(Reason.CREATED),)


async def test_only_an_open_shard_has_plans():
    queue, keys = open_queue(2), [Key(SITE, "ns", str(name)) for name in range(20)]
    for key in keys:
        queue.add(key, EDIT)
    assert {queue.shard(key) for key in keys} == {0, 1}
    assert {queue.shard(key) for key in keys if queue.plan(key)} == {0}
    queue.close(0)
    assert not any(map(queue.plan, keys))
