"""Prints what became of each resource as soon as that is known, and sums up in the exit code."""

import json
from typing import Any

import click

from trimtab.cli.inspection import say
from trimtab.model.objects import Key
from trimtab.run.records import describe_object
from trimtab.run.transcript import printable


class Outcomes:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._items: list[dict[str, Any]] = []
        self._all_well = True

    def good(self, key: Key, result: str, text: str = "", **facts: object) -> None:
        self._items.append({"resource": describe_object(key), "result": result, **facts})
        if not self._as_json:
            say(printable(f"{key} {text or result}"))

    def bad(self, key: Key, result: str, message: str, **facts: object) -> None:
        self._all_well = False
        item = {"resource": describe_object(key), "result": result, "message": message}
        self._items.append(item | facts)
        click.echo(printable(f"Error: {key}: {message}"), err=True)

    def end(self) -> None:
        if self._as_json:
            say(json.dumps({"items": self._items}, indent=2))
        click.get_current_context().exit(0 if self._all_well else 1)
