"""The one way in which the engine changes other people's code."""

import functools
from collections.abc import Callable
from typing import Any

from ansible.release import __version__

CORE = tuple(int(part) for part in __version__.split(".")[:2])


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace `owner.name` by the decorated function, which gets the original as first argument."""

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            _skip_stackwalk = True  # Ansible looks for this name when it asks who called it
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, replacement)

    return replace
