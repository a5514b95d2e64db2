"""Attends a plan's play: ends it if it waits in vain, and says what it would have changed."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from yarl import URL

from trimtab.engine import Event, Exit
from trimtab.engine.wire import NOT_RUN
from trimtab.kube.route import Call
from trimtab.model.durations import format_duration
from trimtab.model.footprint import Right
from trimtab.model.plan import Forecast, Gap
from trimtab.run.messages import Order
from trimtab.run.planning.forecast import changes_in, notes_on
from trimtab.run.planning.waiting import Waiting
from trimtab.run.proxy.dry.client import DryClient
from trimtab.run.proxy.session import Session

_TICK = 0.25
_ENDINGS = ("runner_on_ok", "runner_on_failed", "runner_item_on_ok", "runner_item_on_failed")
_ASKING = ("labelSelector", "fieldSelector", "continue", "watch")


class Planner:
    def __init__(
        self, order: Order, session: Session, on_request: Callable[[Right, float], None]
    ) -> None:
        assert order.plan
        self.client = DryClient(order, session.uplink, on_request)
        self._terms, self._store, self._mask = order.plan, self.client.store, session.mask
        self._waiting, self._gaps = Waiting(), list[Gap]()
        self.client.on_call = self._on_call

    def observe(self, event: Event) -> None:
        kind, data = event.get("event"), event.get("event_data") or {}
        if kind == "runner_retry":
            self._waiting.retried()
        # A role that goes on after such a wait takes a way that the real run may not.
        is_in_vain = kind in _ENDINGS and self._waiting.is_waiting and _has_given_up(event)
        if is_in_vain and self._store.overlay.has_changes:
            problem = "failed after a wait, perhaps for what only a real run brings about"
            self._gaps.append(Gap(problem, str(data.get("task", ""))))
        if kind in _ENDINGS or kind == "playbook_on_task_start":
            self._waiting.begin(time.monotonic())

    async def attend(self, play: Awaitable[Exit | None], cancel: Callable[[], None]) -> Exit | None:
        playing, allowed = asyncio.ensure_future(play), self._terms.max_wait
        while not (await asyncio.wait([playing], timeout=_TICK))[0]:
            if allowed and self._waiting.seconds(time.monotonic()) > allowed:
                cancel()
                await playing
                return Exit(
                    NOT_RUN,
                    f"It was ended after a wait of {format_duration(allowed)} (--max-wait) "
                    "for what may only come of a real run",
                )
        ending = playing.result()
        if ending and ending.goes_on:
            return replace(ending, problem="An async task was still running when the play ended")
        return ending

    def forecast(self) -> Forecast:
        store, mask = self._store, self._mask
        changes = tuple(changes_in(store.overlay, mask))  # first, since it comes across secrets
        gaps = dict.fromkeys([*self._gaps, *map(Gap, store.doubts)])
        return Forecast(
            changes,
            tuple(Gap(mask(gap.message), mask(gap.task)) for gap in gaps),
            tuple(map(mask, [*store.notes, *notes_on(store.overlay)])),
        )

    def _on_call(self, call: Call) -> None:
        url = URL(call.target, encoded=True)
        question = call.method, url.path, *map(url.query.get, _ASKING)
        lasts = any(url.query.get(key, "").lower() in ("1", "true") for key in ("watch", "follow"))
        if url.path.count("/") > (3 if url.path.startswith("/apis/") else 2):  # not discovery
            self._waiting.asked(question, time.monotonic(), lasts=lasts)


def _has_given_up(event: Event) -> bool:
    result = (event.get("event_data") or {}).get("res") or {}
    return str(event.get("event")).endswith("failed") or (
        "failed_when_result" in result and bool(result.get("msg"))
    )
