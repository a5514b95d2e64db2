"""`trimtab plan`."""

import asyncio
import json
import signal
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import click
import structlog

from trimtab.cli.go_flags import GoCommand, switch
from trimtab.cli.inspection import connected, say, warn
from trimtab.cli.options import DURATION, ansible_options
from trimtab.cli.selection import parse_choice
from trimtab.config.settings import Settings
from trimtab.config.watch import Watch
from trimtab.errors import TrimtabError
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import KubeError
from trimtab.model.objects import Key
from trimtab.model.plan import Terms
from trimtab.observe.relay.viewer.locate import kinds_called, only
from trimtab.run.transcript import printable
from trimtab.system.limits import default_workers
from trimtab.tools.plan import wording
from trimtab.tools.plan.choosing import Chooser
from trimtab.tools.plan.display import Display
from trimtab.tools.plan.outcome import INCOMPLETE, Planned, exit_code
from trimtab.tools.plan.playing import player
from trimtab.tools.plan.project import as_in_the_image, watches_of


class _Command(GoCommand):
    """Exit code 1 means changes here, so unlike in other commands no error may end with it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.ClickException as error:
            error.show()
            ctx.exit(INCOMPLETE)

    def invoke(self, ctx: click.Context) -> NoReturn:
        try:
            code = super().invoke(ctx)
        except asyncio.CancelledError:
            code = 128 + signal.SIGTERM
        except BrokenPipeError:
            code = 128 + signal.SIGPIPE
        except Exception as error:
            if not isinstance(error, click.ClickException | KubeError | TrimtabError):
                traceback.print_exc()
            message, code = printable(str(error)) or type(error).__name__, INCOMPLETE
            click.echo(f"Error: {message}", err=True)
            if ctx.params["output"]:
                say(json.dumps(wording.as_data([], message), indent=2))
        ctx.exit(code)


@dataclass(frozen=True)
class _Choice:
    words: tuple[str, ...]
    namespace: str | None
    all_namespaces: bool
    selector: str | None

    async def keys(self, client: Client, settings: Settings, watches: Sequence[Watch]) -> list[Key]:
        chooser = Chooser(client, Discovery(client), settings.namespaces)
        kind, named = parse_choice(self.words, self.selector, {"-A": self.all_namespaces})
        if named:
            home = self.namespace or client.credentials.access.namespace or "default"
            found = [
                await chooser.named(await _watch(client, watches, k), home, n) for k, n in named
            ]
            return list(dict.fromkeys(found))
        namespace = "" if self.all_namespaces else self.namespace or ""
        found = [
            key
            for watch in ([await _watch(client, watches, kind)] if kind else watches)
            for key in await chooser.every(watch, namespace, self.selector or "")
        ]
        if self.selector and not found:  # a typo must not pass for a clean plan
            raise TrimtabError(f"No resource has the labels {self.selector}.")
        return found


@click.command(cls=_Command)
@click.argument("resources", nargs=-1, metavar="[KIND/NAME]...")
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    help="[default: the context's for names, and otherwise all that the operator watches]",
)
@click.option("-A", "--all-namespaces", is_flag=True, help="All that the operator watches.")
@click.option("-l", "--selector", metavar="LABELS", help="Only the resources with these labels.")
@click.option("--context", metavar="NAME", help="The kubeconfig context to use.")
@click.option("--kubeconfig", metavar="FILE", help="Overrides KUBECONFIG.")
@click.option("-o", "--output", type=click.Choice(["json"]), help="Print for programs.")
@click.option(
    "--allow",
    multiple=True,
    metavar="NAME",
    help="Really run this task, module or lookup, though it reaches outside the API. Repeatable.",
)
@click.option(
    "--max-wait", **DURATION, default="15s", help="End a play that waits longer. [default: 15s]"
)
@click.option("-v", "--verbose", is_flag=True, help="Print Ansible's output to standard error.")
@click.option("--watches-file", type=Path, metavar="FILE", help="[default: ./watches.yaml]")
@click.option("--max-concurrent-reconciles", type=click.IntRange(1), help="Plays at once.")
@switch("--inject-owner-ref", help="As for `run`. [default: true]")
@switch("--mark-unsafe", help="As for `run`. [default: true]")
@click.option("--run-timeout", **DURATION, help="End a play that takes longer. [default: off]")
@ansible_options
def plan(**flags: Any) -> int:
    """Show what this folder's roles would change in the cluster, and change nothing.

    Exit 0 means no change, 1 changes, and 2 an incomplete plan or an error.
    """
    structlog.configure(
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
        wrapper_class=structlog.make_filtering_bound_logger("warning"),
    )
    choice = _Choice(*map(flags.pop, ("resources", "namespace", "all_namespaces", "selector")))
    terms = Terms(flags.pop("max_wait"), flags.pop("allow"))
    cluster = flags.pop("kubeconfig"), flags.pop("context")
    output, verbose = flags.pop("output"), flags.pop("verbose")
    settings = as_in_the_image(Settings(**{k: v for k, v in flags.items() if v is not None}))
    project = watches_of(settings)
    for warning in project.warnings:
        warn(warning)

    async def work() -> list[Planned]:
        if task := asyncio.current_task():  # the run directories hold secrets, and must go
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with connected(*cluster) as client:
            if not (keys := await choice.keys(client, settings, project.watches)):
                return []
            with Display(len(keys), verbose=verbose) as display:
                async with player(client, settings, project.watches, terms, display) as playing:
                    workers = settings.max_concurrent_reconciles or default_workers()
                    return await playing.plan_all(keys, workers, display.advance)

    plans = asyncio.run(work())
    if output:
        say(json.dumps(wording.as_data(plans), indent=2))
    else:
        lines = [line for each in plans for line in wording.lines_of(each)]
        say("\n".join([*lines, wording.summary(plans)]))
    return exit_code(plans)


async def _watch(client: Client, watches: Sequence[Watch], typed: str) -> Watch:
    by_kind = {watch.gvk: watch for watch in watches}
    if not (kinds := await kinds_called(client, typed, by_kind)):
        named = [gvk for gvk in by_kind if gvk.kind.lower() == typed.lower()]
        for gvk in named:
            await Discovery(client).by_kind(gvk)  # says that its CRD is missing
        watched = ", ".join(gvk.group_kind for gvk in by_kind)
        raise TrimtabError(f'This project watches no "{typed}". It watches {watched}.')
    return by_kind[only(kinds, typed)]
