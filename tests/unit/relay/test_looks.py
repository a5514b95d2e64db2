"""The order in which a waiting command reads resources and asks replicas."""

from contextlib import aclosing
from types import SimpleNamespace

from trimtab.cli import selection


async def test_a_resource_is_never_older_than_what_the_replicas_said_of_it(monkeypatch):
    """Only the resource has a failure's message. A replica gives just the task's name."""
    stored, member, replies = {"verdict": None}, {}, object()

    async def refresh(_members):
        member.update(stored)

    async def ask_as_the_run_ends(*_):
        stored["verdict"] = "failed"
        return replies

    monkeypatch.setattr(selection, "ask_replicas", ask_as_the_run_ends)
    monkeypatch.setattr(selection, "_BETWEEN_QUESTIONS", -1)
    fleet = SimpleNamespace(refresh=refresh)
    async with aclosing(selection.looks(fleet, [member], 60, "")) as looks:
        await anext(seen async for seen in looks if seen is replies)
    assert member == {"verdict": "failed"}
