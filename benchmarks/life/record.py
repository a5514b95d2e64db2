"""A life as it was seen, with nothing normalised, so that it can be compared again and again."""

from typing import Any, Literal

from pydantic import BaseModel

REFERENCE = "ansible-operator"

Ending = Literal["settled", "failing", "unsettled"]


class Run(BaseModel):
    result: Literal["succeeded", "failed", "stopped"]
    causes: list[str] = []


class Step(BaseModel):
    ending: Ending
    runs: list[Run]
    objects: dict[str, dict[str, Any]]
    """By `Kind.group/namespace/name`: all that is new or changed since the operator's install."""


class Record(BaseModel):
    versions: str
    life: dict[str, Step] = {}
    switch: dict[str, Step] = {}
    """What followed the reference's last step but one, when this subject took over from it."""
