"""Brings the `Paused` condition in line with the annotation, and says whether a play is due.

This is a step of a reconcile, and a resource has one of those at a time. So the condition turns
true only once a run in flight has ended, and from then on none starts.
"""

from contextlib import suppress
from dataclasses import replace

from trimtab.controller.queue.schedule import Ticket
from trimtab.controller.status import conditions
from trimtab.controller.status.writer import StatusRefusedError, Writer
from trimtab.model import objects, steering
from trimtab.model.cause import LOOKS, Cause, Reason
from trimtab.model.objects import Object


async def admit(ticket: Ticket, obj: Object, writer: Writer) -> Ticket | None:
    """Return the ticket with the causes that a play is to serve, or None if none is to start."""
    if steering.is_paused(obj):
        wanted = conditions.paused(deleting=objects.is_deleting(obj))
        if not conditions.says(obj, wanted):
            with suppress(StatusRefusedError):  # it is paused all the same
                await writer.set_conditions([wanted], judged=False)
        return None
    if conditions.says_paused(obj):
        await writer.drop_condition(conditions.PAUSED)
        if writer.latest and steering.is_paused(writer.latest):
            return None  # paused anew, and whoever did that may have relied on the condition
    causes = [cause for cause in ticket.causes if cause.reason not in LOOKS]
    if not causes:
        return None
    if steering.is_requested(obj) and all(each.reason != Reason.REQUESTED for each in causes):
        causes.insert(0, Cause(Reason.REQUESTED))
    return replace(ticket, causes=tuple(causes))
