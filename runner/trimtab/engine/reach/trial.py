"""Tries a filter, test or method that would be refused, and stops it before its first effect.

Nearly all of them only compute, and roles such as Kiali's cannot be played without their own.
"""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from trimtab.model.reach.functions import is_effect


class _Trial(threading.local):
    on_effect: Callable[[], None] | None = None


_trial = _Trial()


def tried(call: Callable[[], Any], on_effect: Callable[[], None]) -> Any:
    """`on_effect` raises, and so keeps the effect from happening."""
    _listen()
    outer = _trial.on_effect, sys.dont_write_bytecode
    _trial.on_effect, sys.dont_write_bytecode = on_effect, True
    try:
        result = call()
        return iter(list(result)) if isinstance(result, Iterator) else result
    finally:
        _trial.on_effect, sys.dont_write_bytecode = outer


@functools.cache
def _listen() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if (on_effect := _trial.on_effect) and is_effect(event, arguments):
            _trial.on_effect = None  # it writes a report
            try:
                on_effect()
            finally:
                _trial.on_effect = on_effect

    sys.addaudithook(audit)
