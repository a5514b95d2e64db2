"""`trimtab check`."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import click
from structlog.testing import capture_logs

from trimtab.cli.run import run, settings_from
from trimtab.config.settings import Settings
from trimtab.errors import TrimtabError
from trimtab.tools.check.findings import Finding
from trimtab.tools.check.project import check_project

_COLOURS = {"error": "red", "warning": "yellow"}


@click.command()
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default="."
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@click.option("--since", metavar="GIT_REF", help="Compare the CRDs with those of this commit.")
@click.option("--rights", type=Path, metavar="FILE", help="Compare the RBAC with recorded rights.")
@click.pass_context
def check(
    context: click.Context, folder: Path, output: str, since: str | None, rights: Path | None
) -> None:
    """Check the operator project in FOLDER, offline. Exit 1 if it has errors."""
    findings = check_project(folder, parse_run_arguments, since=since, rights=rights)
    counts = {name: sum(each.severity == name for each in findings) for name in _COLOURS}
    if output == "json":
        report = {f"{name}s": count for name, count in counts.items()}
        click.echo(json.dumps({**report, "findings": [*map(_as_json, findings)]}, indent=2))
    else:
        totals = ", ".join(f"{n} {name}{'' if n == 1 else 's'}" for name, n in counts.items())
        lines = [*map(as_text, findings), totals if findings else "No problems found."]
        click.echo("\n".join(lines), color=False if os.environ.get("NO_COLOR") else None)
    context.exit(1 if counts["error"] else 0)


def parse_run_arguments(
    arguments: Sequence[str], environment: Mapping[str, str]
) -> tuple[Settings, Sequence[str]]:
    try:
        context = run.make_context("run", list(arguments), help_option_names=[])
        flags = {
            name: value
            for name, value in context.params.items()
            if value is not None and not name.startswith("zap_")
        }
        with capture_logs():  # its remarks are for a running operator's log
            return settings_from({**flags, "environment": environment}), context.args
    except click.ClickException as error:
        raise TrimtabError(error.format_message()) from None


def _as_json(finding: Finding) -> dict[str, object]:
    fields = {name: value for name, value in vars(finding).items() if name != "place"}
    return {"file": str(finding.place.file), "line": finding.place.line, **fields}


def as_text(finding: Finding) -> str:
    place = f"{_printable(str(finding.place.file))}:{finding.place.line}:"
    severity = click.style(f"{finding.severity}:", fg=_COLOURS[finding.severity])
    return (
        f"{click.style(place, bold=True)} {severity} {_printable(finding.message)} "
        f"[{finding.check}]\n    {_printable(finding.remedy)}"
    )


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
