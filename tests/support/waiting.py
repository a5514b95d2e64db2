"""Waiting for something to become true, with a deadline generous enough for a loaded machine."""

import time


def eventually(check, timeout=120, interval=0.1):
    """Return the first true value of `check()`. A failed assertion in it counts as "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = check()
            assert value, f"still {value!r} after {timeout} s"
            return value
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)
