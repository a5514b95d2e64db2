"""What `patches.py` loads into a fork server, so that the product needs no switch for it."""

import importlib
import itertools
import os
import resource
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trimtab.engine.jobs import keeper
from trimtab.engine.warm import accelerators

PRELOADING = ("builtin_plugins", "collection_metadata", "imports")
"""These do their work in the fork server. Any other is just as good when a run installs it."""


def attach(groups: Sequence[str], log: str) -> None:
    """Have runs lack each group in turn, and log their CPU time. All lack the same preloading."""
    every, keep, install = accelerators.NAMES, keeper.keep, accelerators.install
    turns, turn = itertools.cycle(groups), [""]

    def without(group: str) -> tuple[str, ...]:
        names = group.split("+")
        names += [other for name in names for other in accelerators.SERVED_BY.get(name, ())]
        return tuple(name for name in every if name not in names)

    def preload() -> None:
        for name in every:
            importlib.import_module(f"{accelerators.__name__}.{name}")
        accelerators.NAMES = tuple(name for name in without(groups[0]) if name in PRELOADING)
        install()

    def keep_and_log(*args: Any, **options: Any) -> None:
        group = turn[0]
        accelerators.NAMES = without(group)
        for name in accelerators.NAMES:
            if name not in PRELOADING:
                getattr(accelerators, name).install()
        keep(*args, **options)
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        with Path(log).open("a") as file:
            print(group, sum(each.ru_utime + each.ru_stime for each in usages), file=file)

    os.register_at_fork(before=lambda: turn.insert(0, next(turns)))
    accelerators.install, keeper.keep = preload, keep_and_log
