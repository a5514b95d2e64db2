"""Reads a Containerfile into stages of instructions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from trimtab.tools.check.findings import Place

_OPERATOR_BASE = re.compile(r"(trimtab|ansible(-rhel\d+)?-operator)[^/]*$")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")
_HEREDOC = re.compile(r"""(?<!\S)\d?<<-?["']?([A-Za-z_]\w*)["']?""")
_OPTIONS = re.compile(r"^(--\S+\s+)*")


@dataclass(frozen=True)
class Instruction:
    place: Place
    name: str
    text: str
    """Its arguments on one line, without options such as `--mount`."""
    heredoc: str = ""


@dataclass
class Stage:
    base: str
    """The image beneath it and beneath the stages that it continues. May hold unset variables."""
    instructions: list[Instruction] = field(default_factory=list)
    """Those of the stages that it continues, and then its own."""


def operator_stages(file: Path, text: str) -> list[Stage]:
    """Return the stages that are built on Trimtab's image, or will be after a switch."""
    stages = _stages(file, text)
    return [
        stage
        for stage in stages
        if _OPERATOR_BASE.search(stage.base) or (stage is stages[-1] and "$" in stage.base)
    ]


def _stages(file: Path, text: str) -> list[Stage]:
    stages: list[Stage] = []
    named: dict[str, Stage] = {}
    defaults: dict[str, str] = {}
    for instruction in _instructions(file, text):
        if instruction.name == "FROM" and (words := instruction.text.split()):
            base = _VARIABLE.sub(lambda v: defaults.get(v[1] or v[2]) or v[3] or v[0], words[0])
            parent = named.get(base.lower(), Stage(base))
            stages.append(Stage(parent.base, [*parent.instructions, instruction]))
            if len(words) == 3:
                named[words[2].lower()] = stages[-1]
        elif stages:
            stages[-1].instructions.append(instruction)
        elif instruction.name == "ARG":
            defaults.update(re.findall(r"""(\w+)=["']?([^\s"']*)""", instruction.text))
    return stages


def _instructions(file: Path, text: str) -> Iterator[Instruction]:
    lines = (
        (number, line.rstrip())
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not re.match(r"\s*#", line)
    )
    for number, line in lines:
        while line.endswith("\\"):
            line = line[:-1] + next(lines, (0, ""))[1]
        body = []
        for end in _HEREDOC.findall(line):
            for _, content in lines:
                if content.strip() == end:
                    break
                body.append(content)
        name, arguments, *_ = (*line.split(maxsplit=1), "", "")
        arguments = _OPTIONS.sub("", arguments)
        yield Instruction(Place(file, number), name.upper(), arguments, "\n".join(body))
