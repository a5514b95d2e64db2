"""Where changes become causes: joins the pure rules of `trigger` to the clock and the queue."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from trimtab.controller.trigger.attribution import Attribution, Notice
from trimtab.controller.trigger.cause_filter import CauseFilter
from trimtab.model.cause import Cause, Reason, Version
from trimtab.model.footprint import Footprint
from trimtab.model.objects import Key


class Triggers:
    def __init__(self, submit: Callable[[Key, Cause], None]) -> None:
        self.submit = submit
        self._attribution, self._cause_filter = Attribution(), CauseFilter()
        self.forget = self._cause_filter.forget

    def notice(self, key: Key, notice: Notice) -> None:
        for cause in self._attribution.notice(key, notice, time.monotonic()):
            self._offer(key, cause)

    @contextmanager
    def running(self, key: Key) -> Iterator[None]:
        self._cause_filter.run_started(key)
        try:
            yield
        finally:
            for cause in self._cause_filter.run_ended(key, time.monotonic()):
                self.submit(key, cause)

    def write_started(self, writer: Key, target: Key) -> None:
        self._attribution.write_started(writer, target)

    def write_ended(self, writer: Key, target: Key, versions: Iterable[Version]) -> None:
        for key, cause in self._attribution.write_ended(writer, target, versions, time.monotonic()):
            self._offer(key, cause)

    def take_in(self, key: Key, footprint: Footprint) -> None:
        self._cause_filter.take_in(key, footprint, time.monotonic())
        if footprint.read_unwatched:
            self.submit(key, Cause(Reason.CATCH_UP))

    def _offer(self, key: Key, cause: Cause) -> None:
        if self._cause_filter.passes(key, cause, time.monotonic()):
            self.submit(key, cause)
