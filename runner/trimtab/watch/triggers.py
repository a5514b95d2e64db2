"""Where changes become causes: joins the pure rules of `trigger` to the clock and the queue."""

import time
from collections.abc import Callable, Iterable

from trimtab.model.objects import Key
from trimtab.trigger.attribution import Attribution, Notice, Version
from trimtab.trigger.cause import Cause


class Triggers:
    def __init__(self, submit: Callable[[Key, Cause], None]) -> None:
        self.submit = submit
        self._attribution = Attribution()

    def notice(self, key: Key, notice: Notice) -> None:
        for cause in self._attribution.notice(key, notice, time.monotonic()):
            self.submit(key, cause)

    def write_started(self, writer: Key, target: Key) -> None:
        self._attribution.write_started(writer, target)

    def write_ended(self, writer: Key, target: Key, versions: Iterable[Version]) -> None:
        for key, cause in self._attribution.write_ended(writer, target, versions, time.monotonic()):
            self.submit(key, cause)
