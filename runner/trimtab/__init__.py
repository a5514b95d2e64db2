"""Turn Ansible roles into a Kubernetes operator.

The names here are the public Python API. Every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trimtab.config.settings import Settings
    from trimtab.controller.embedding import run_operator
    from trimtab.errors import TrimtabError
    from trimtab.run.verdict import Failure, Recap, Verdict, verdict_of

__all__ = ["Failure", "Recap", "Settings", "TrimtabError", "Verdict", "run_operator", "verdict_of"]

_HOMES = {
    "run_operator": "controller.embedding",
    "Settings": "config.settings",
    "TrimtabError": "errors",
}


def __getattr__(name: str) -> Any:
    # Loaded on use: every play's process imports this package, and needs none of these.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'run.verdict')}"), name)
