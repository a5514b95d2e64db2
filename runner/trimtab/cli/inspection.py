"""What the commands that ask a cluster share: kubectl's way to name a resource, and to print."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import click
import structlog

from trimtab.cli.options import together
from trimtab.errors import TrimtabError
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.errors import KubeError
from trimtab.observe.relay.viewer.locate import Target, locate
from trimtab.observe.relay.wire import MOST_RUNS
from trimtab.run.transcript import printable

RUNS = click.IntRange(1, MOST_RUNS)

CLUSTER_OPTIONS = (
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


resource_options = together(
    click.argument("resource", nargs=-1, required=True, metavar="KIND/NAME"), *CLUSTER_OPTIONS
)


@asynccontextmanager
async def connected(kubeconfig: str | None, context: str | None) -> AsyncIterator[Client]:
    environment = dict(os.environ)
    if kubeconfig:
        environment["KUBECONFIG"] = kubeconfig
    client = Client(await Credentials.load(environment, context=context or "", pod_first=False))
    try:
        yield client
    finally:
        await client.close()


@dataclass(frozen=True)
class Connection:
    namespace: str | None
    context: str | None
    kubeconfig: str | None
    output: str | None
    operator_namespace: str | None
    via: str | None

    def connect(self, work: Callable[[Client], Awaitable[None]]) -> None:
        async def session() -> None:
            async with connected(self.kubeconfig, self.context) as client:
                await work(client)

        structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
        try:
            asyncio.run(session())
        except (KubeError, TrimtabError) as error:
            raise TrimtabError(printable(str(error))) from None

    def namespace_for(self, client: Client) -> str:
        return self.namespace or client.credentials.access.namespace or "default"


@dataclass(frozen=True)
class Inspection(Connection):
    resource: tuple[str, ...]

    def run(self, work: Callable[[Target], Awaitable[None]]) -> None:
        kind, name = kind_and_name(self.resource)

        async def located(client: Client) -> None:
            home = self.operator_namespace or ""
            await work(await locate(client, kind, name, self.namespace_for(client), home))

        self.connect(located)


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
