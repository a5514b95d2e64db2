"""The one way in which the engine changes other people's code."""

import functools
from collections.abc import Callable
from typing import Any

from ansible.release import __version__

CORE = tuple(int(part) for part in __version__.split(".")[:2])


class TargetGone(Exception):
    """What a patch changes, or counts on, is not in this version."""


def require(owner: Any, *names: str) -> None:
    """Call it before assigning to a name: a new one would be ignored, with no sign of it."""
    for name in names:
        if not hasattr(owner, name):
            raise TargetGone(f"{getattr(owner, '__name__', owner)} has no {name} to patch")


def require_use(function: Any, *names: str) -> None:
    """Call it before putting something else under a name that `function` must look up."""
    for name in set(names) - set(function.__code__.co_names):
        raise TargetGone(f"{function.__qualname__} no longer uses {name}")


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace `owner.name` by the decorated function, which gets the original as first argument."""

    def replace(wrapper: Callable[..., Any]) -> None:
        require(owner, name)
        original = getattr(owner, name)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            _skip_stackwalk = True  # Ansible looks for this name when it asks who called it
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, replacement)

    return replace
