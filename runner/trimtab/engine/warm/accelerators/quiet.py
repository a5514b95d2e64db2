"""Tells whether some work drew a warning. Such work is never remembered, so it warns each time."""

from collections.abc import Callable
from typing import Any

from ansible.utils.display import Display

from trimtab.engine.patching import around


class _Warnings:
    count = 0


def install() -> None:
    for name in ("warning", "deprecated"):
        around(Display, name)(_count)


def attempt(work: Callable[[], Any]) -> tuple[Any, bool]:
    """Give the work's result, and whether it was quiet."""
    before = _Warnings.count
    result = work()
    return result, _Warnings.count == before


def _count(original: Any, *args: Any, **options: Any) -> Any:
    _skip_stackwalk = True  # Ansible blames a deprecation on the first caller without this name
    _Warnings.count += 1
    return original(*args, **options)
