"""Go's habits on the command line, which existing Deployments' arguments rely on."""

import re
import shlex
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])
_SIZE = re.compile(r"([0-9]+(?:\.[0-9]+)?)(?:([KkMGT])(i?)B?)?")


class GoCommand(click.Command):
    """A switch is bare or has `=value`. It never takes the next word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        switches = {name for each in self.params if each.metavar == _SWITCH for name in each.opts}
        return super().parse_args(ctx, [f"{a}=true" if a in switches else a for a in args])


_SWITCH = "[=false]"


def switch(*names: str, **options: Any) -> Callable[[_Command], _Command]:
    return click.option(*names, type=click.BOOL, metavar=_SWITCH, **options)


def size(text: str) -> int:
    if not (found := _SIZE.fullmatch(text)):
        raise ValueError(f"{text!r} is not a size. Write one like 512Mi or 2G")
    power = "KMGT".index(found[2].upper()) + 1 if found[2] else 0
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def words(text: str) -> tuple[str, ...]:
    """Split as a shell would. Manifests often carry one pair of quotes that no shell removed."""
    if len(text) > 1 and text[0] == text[-1] == "'":
        text = text[1:-1]
    return tuple(shlex.split(text))


def server_url(text: str) -> str:
    url = urlsplit(text if "://" in text else f"https://{text}")
    if url.scheme != "https" or not url.hostname or url.port == 0:
        raise ValueError(f"{text!r} is not an endpoint. Write one like https://10.0.0.2:6443")
    return url.geturl().rstrip("/")
