"""Starts a process sooner."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_for_good() -> Iterator[None]:
    """For imports. What they make lasts, and looking for garbage in it takes a quarter of the time.

    The collector leaves it alone afterwards too, or it would touch, and so copy, every page in
    every fork.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
