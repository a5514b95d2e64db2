"""Skips the search for forbidden names among a host's facts when it has none.

For that search Ansible lists its connection plugins on disk, before each task. Operators seldom
gather facts. Safe because nothing can be removed from nothing.
"""

from typing import Any

from ansible.vars import manager

from trimtab.engine.patching import around


def install() -> None:
    around(manager, "clean_facts")(_clean)


def _clean(original: Any, facts: Any) -> Any:
    return {} if facts == {} else original(facts)
