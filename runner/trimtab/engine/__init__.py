"""Runs Ansible in other processes. Importing this package imports nothing of Ansible."""

from collections.abc import Mapping
from typing import Literal

from trimtab.engine.interface import Content, Engine, Event, Exit, Job, Playbook, Role

__all__ = ["Content", "Engine", "Event", "Exit", "Job", "Playbook", "Role", "create_engine"]


def create_engine(name: Literal["cold", "warm"], environment: Mapping[str, str]) -> Engine:
    """Make an engine whose jobs all start from `environment`."""
    # The fork server imports this package too, and has no use for asyncio or structlog.
    from trimtab.engine.client import ForkingEngine

    return ForkingEngine(name, environment)
