"""What a plan shows on standard error while it works."""

import sys
from types import TracebackType
from typing import Self

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from trimtab.controller.reconcile.observer import Observer, Run
from trimtab.run.messages import Line, Logged, Text
from trimtab.run.transcript import printable


class Display(Observer):
    """Progress is for a terminal only, and leaves nothing behind."""

    def __init__(self, total: int, *, verbose: bool) -> None:
        self._verbose = verbose
        label = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self._progress = Progress(
            SpinnerColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=label),
            console=Console(stderr=True),
            transient=True,
            expand=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=verbose or not sys.stderr.isatty(),
        )
        self._row = self._progress.add_task("Starting Ansible", total=total)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        if not self._progress.disable:
            self._progress.stop()

    def output(self, run: Run, line: Line) -> None:
        if isinstance(line, Text) and self._verbose:
            click.echo(printable(line.text), err=True)
        elif isinstance(line, Logged) and (task := line.fields.get("EventData.Name")):
            self._progress.update(self._row, description=printable(f"{run.key}: {task}"))

    def advance(self) -> None:
        self._progress.advance(self._row)
