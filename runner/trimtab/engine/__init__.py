"""Runs Ansible in other processes. Importing this package imports nothing of Ansible."""

from collections.abc import Mapping
from typing import Literal

from trimtab.engine.interface import Companion, Content, Engine, Event, Exit, Job, Playbook, Role

__all__ = [
    "Companion",
    "Content",
    "Engine",
    "Event",
    "Exit",
    "Job",
    "Playbook",
    "Role",
    "create_engine",
]


def create_engine(
    name: Literal["cold", "warm"], environment: Mapping[str, str], companion: str = ""
) -> Engine:
    """Make an engine whose jobs all start from `environment`. `companion` names a module."""
    # A play's process imports this package too, and has no use for asyncio or structlog.
    from trimtab.engine.client import ForkingEngine

    return ForkingEngine(name, environment, companion)
