"""Reads a Containerfile into stages of instructions."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import tree_sitter_containerfile
from tree_sitter import Language, Node, Parser

from trimtab.tools.check.findings import Place

_OPERATOR_BASE = re.compile(r"(trimtab|ansible(-rhel\d+)?-operator)[^/]*$")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")
_LANGUAGE = Language(tree_sitter_containerfile.language())
_NOT_ARGUMENTS = {"comment", "heredoc_block", "line_continuation", "mount_param", "param"}


@dataclass(frozen=True)
class Instruction:
    place: Place
    name: str
    text: str
    """Its arguments on one line, without options such as `--mount`."""
    heredoc: str = ""
    options: str = ""


@dataclass
class Stage:
    base: str
    """The image beneath it and beneath the stages that it continues. May hold unset variables."""
    instructions: list[Instruction] = field(default_factory=list)
    """Those of the stages that it continues, and then its own."""


def operator_stages(recipe: Iterable[Instruction]) -> list[Stage]:
    """Return the stages that are built on Trimtab's image, or will be after a switch."""
    stages = stages_of(recipe)
    return [
        stage
        for stage in stages
        if _OPERATOR_BASE.search(stage.base) or (stage is stages[-1] and "$" in stage.base)
    ]


def stages_of(recipe: Iterable[Instruction]) -> list[Stage]:
    stages: list[Stage] = []
    named: dict[str, Stage] = {}
    defaults: dict[str, str] = {}
    for instruction in recipe:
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


def instructions(file: Path, text: str) -> Iterator[Instruction]:
    """What cannot be parsed is passed over: that is for the builder to refuse."""
    source = f"{text}\n".replace("\r\n", "\n").encode(errors="replace")
    for node in Parser(_LANGUAGE).parse(source).root_node.children:
        if node.type.endswith("_instruction"):
            name, _, arguments = re.sub(r"\s", " ", _line(node, source), count=1).partition(" ")
            bodies = [
                source[part.start_byte : part.end_byte].decode()
                for block in node.children
                for part in block.children
                if part.type == "heredoc_content"
            ]
            place = Place(file, source.count(b"\n", 0, node.start_byte) + 1)
            options = b" ".join(c.text or b"" for c in node.children if c.type.endswith("param"))
            yield Instruction(
                place, name.upper(), arguments.strip(), "\n".join(bodies), options.decode()
            )


def _line(node: Node, source: bytes) -> str:
    """Return a node's text on one line, without its options and comments."""
    if node.type in _NOT_ARGUMENTS:
        return ""
    parts, start = [], node.start_byte
    for child in node.children:
        parts += [source[start : child.start_byte].decode(), _line(child, source)]
        start = child.end_byte
    return "".join([*parts, source[start : node.end_byte].decode()]).replace("\n", "")
