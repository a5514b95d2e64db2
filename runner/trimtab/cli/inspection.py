"""What `trimtab logs` and `trimtab why` share: kubectl's way to name a resource, and to print."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click
import structlog

from trimtab.errors import TrimtabError
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.errors import KubeError
from trimtab.observe.relay.viewer.locate import Target, locate
from trimtab.observe.relay.wire import MOST_RUNS
from trimtab.run.transcript import printable

Command = TypeVar("Command", bound=Callable[..., Any])

RUNS = click.IntRange(1, MOST_RUNS)

_OPTIONS = (
    click.argument("resource", nargs=-1, required=True, metavar="KIND/NAME"),
    click.option("-n", "--namespace", metavar="NAME", help="[default: the context's]"),
    click.option("--context", metavar="NAME", help="The kubeconfig context to use."),
    click.option("--kubeconfig", metavar="FILE", help="Overrides KUBECONFIG."),
    click.option("-o", "--output", type=click.Choice(["json"]), help="Print for programs."),
    click.option(
        "--operator-namespace",
        metavar="NAME",
        envvar="TRIMTAB_OPERATOR_NAMESPACE",
        show_envvar=True,
        help="Where the operator keeps its Leases. [default: search]",
    ),
    click.option("--via", metavar="REPLICA", help="Connect to this replica alone; it relays."),
)


def resource_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class Inspection:
    resource: tuple[str, ...]
    namespace: str | None
    context: str | None
    kubeconfig: str | None
    output: str | None
    operator_namespace: str | None
    via: str | None

    def run(self, work: Callable[[Target], Awaitable[None]]) -> None:
        structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
        try:
            asyncio.run(self._run(work, *kind_and_name(self.resource)))
        except (KubeError, TrimtabError) as error:
            raise TrimtabError(printable(str(error))) from None

    async def _run(self, work: Callable[[Target], Awaitable[None]], kind: str, name: str) -> None:
        environment = dict(os.environ)
        if self.kubeconfig:
            environment["KUBECONFIG"] = self.kubeconfig
        credentials = Credentials.load(environment, context=self.context or "", pod_first=False)
        client = Client(await credentials)
        try:
            namespace = self.namespace or client.credentials.access.namespace or "default"
            await work(await locate(client, kind, name, namespace, self.operator_namespace or ""))
        finally:
            await client.close()


def kind_and_name(words: tuple[str, ...]) -> tuple[str, str]:
    parts = words[0].split("/") if len(words) == 1 else words
    if len(parts) != 2 or not all(parts) or any("/" in part for part in parts):
        raise click.UsageError("Name one resource, as KIND/NAME or KIND NAME.")
    return parts[0], parts[1]


def say(text: str) -> None:
    """Print, in colour only on a terminal."""
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    click.echo(text, color=False if plain else None)


def warn(text: str) -> None:
    click.echo(f"Warning: {printable(text)}", err=True)
