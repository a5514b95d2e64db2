"""Checks that the Containerfile puts into the image what the watches run."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from trimtab.engine.interface import Playbook
from trimtab.tools.check import documents
from trimtab.tools.check.findings import Finding, Place, Severity
from trimtab.tools.check.image import HOME, Image
from trimtab.tools.check.recipe import Instruction, stages_of
from trimtab.tools.check.tasks import Survey
from trimtab.tools.check.watches import Watches

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_REARRANGES = re.compile(r"\b(cp|mv|ln|tar|git|rsync|unzip)\b|collection build")


def check_copies(image: Image, watches: Watches, watches_file: Path) -> Iterator[Finding]:
    if not image.file or not (stages := stages_of(image.steps)):
        return
    survey, here = Survey.of(watches.content), Path.cwd().resolve()
    outside_roles = (f for f in survey.files if not any(map(f.is_relative_to, survey.roles)))
    wanted = {
        watches_file.resolve(): ("watches file", Place(watches_file)),
        **dict.fromkeys(sorted(survey.roles), ("role", None)),
        **dict.fromkeys(sorted(outside_roles), ("file", None)),
        **{
            each.path.resolve(): ("playbook" if isinstance(each, Playbook) else "role", place)
            for each, place in watches.content.items()
        },
    }
    last = stages[-1].instructions
    # Another base than the usual ones, or a command, may bring the file in a way unknown to us.
    is_sure = stages[-1] in image.stages and not any(
        each.name == "RUN" and _REARRANGES.search(each.text + each.heredoc) for each in last
    )
    for path, (what, asked_at) in wanted.items():
        # A ConfigMap may hold the watches.
        severity: Severity = "error" if is_sure and what != "watches file" else "warning"
        if not path.is_relative_to(here) or "ansible_collections" in path.parts:
            continue
        name, place = path.relative_to(here), asked_at or last[0].place
        slash = "/" * path.is_dir()
        remedy = f"Add `COPY {name}{slash} ${{HOME}}/{name}{slash}` to {image.file}."
        if ignore_file := _ignored_by(image, name):
            message = f"{ignore_file} keeps the {what} {name} out of the image."
            yield Finding(place, severity, "image", message, "Remove the line that matches it.")
        elif not is_copied(image, name) and path.name not in image.requirements:
            message = f"{image.file} does not copy the {what} {name} into the image."
            yield Finding(place, severity, "image", message, remedy)
        elif what in ("role", "playbook") and (landing := _misplaced(last, name)):
            message = f"{image.file} copies the {what} {name} to {landing}, where it is not found."
            yield Finding(place, severity, "image", message, remedy)


def is_copied(image: Image, path: Path) -> bool:
    """Say whether the final image may get a path of the project."""
    stages = stages_of(image.steps)
    steps = stages[-1].instructions if stages else []
    if any("--from" in each.options for each in steps):
        steps = image.steps
    return any(
        "$" in source or _matched(source, path) or _is_below(source, path)
        for sources, _ in map(_operands, steps)
        for source in sources
    ) or any("type=bind" in each.options for each in steps)


def _misplaced(steps: list[Instruction], path: Path) -> str:
    """Return where a role or a playbook lands, if the runner would not find it there."""
    landings = [
        _landing(matched, target, path)
        for sources, target in map(_operands, steps)
        for source in sources
        if (matched := _matched(source, path))
    ]
    if any(each.name == "WORKDIR" or "--from" in each.options for each in steps):
        return ""
    # A role may be anywhere on the roles path.
    end = f"/{path.name}" if path.is_dir() else f"{HOME}/{path}"
    is_right = any("$" in each or each.endswith(end) for each in landings)
    return "" if is_right or not landings else landings[0]


def _landing(source: str, target: str, path: Path) -> str:
    """COPY takes what is in a folder, and not the folder."""
    place = posixpath.normpath(posixpath.join(HOME, re.sub(r"\$\{?HOME\b\}?", HOME, target)))
    if path.is_file() and source == str(path):
        is_folder = target.endswith("/") or not PurePosixPath(place).suffix
        return f"{place}/{path.name}" if is_folder else place
    return str(PurePosixPath(place, path.relative_to(source)))


def _operands(step: Instruction) -> tuple[list[str], str]:
    if step.name not in ("COPY", "ADD"):
        return [], ""
    try:
        words = json.loads(step.text) if step.text.startswith("[") else shlex.split(step.text)
    except ValueError:
        words = step.text.split()
    return [_from_here(str(word)) for word in words[:-1]], str(words[-1]) if words else ""


def _from_here(source: str) -> str:
    """In a larger repository, the build's context may be a folder above the project."""
    _, found, rest = f"/{source}/".partition(f"/{Path.cwd().name}/")
    return (rest or ".") if found and not Path(source).exists() else source


def _matched(pattern: str, path: Path) -> str:
    """Return the path or the folder above it that a builder's pattern matches, if any."""
    pattern = posixpath.normpath(pattern).lstrip("/") or "."
    pieces = re.findall(r"\*\*/?|\[[\w^-]+\]|.", pattern)
    regex = "".join(_WILDCARDS.get(p) or (p if len(p) > 1 else re.escape(p)) for p in pieces)
    candidates = ["."] if pattern == "." else [str(each) for each in (path, *path.parents[:-1])]
    try:
        return next((each for each in candidates if re.fullmatch(regex, each)), "")
    except re.error:  # for the builder to refuse
        return ""


def _is_below(source: str, folder: Path) -> bool:
    return posixpath.normpath(source).lstrip("/").startswith(f"{folder}/")


def _ignored_by(image: Image, path: Path) -> Path | None:
    names = (f"{image.file}.dockerignore", ".containerignore", ".dockerignore")
    if not (file := next(filter(Path.is_file, map(Path, names)), None)):
        return None
    is_ignored = False
    for line in map(str.strip, documents.read_text(file).splitlines()):
        pattern, lets_in = line.removeprefix("!"), line.startswith("!")
        if lets_in and path.is_dir() and ("**" in pattern or _is_below(pattern, path)):
            is_ignored = False
        elif pattern and not line.startswith("#") and _matched(pattern, path) not in ("", "."):
            is_ignored = not lets_in
    return file if is_ignored else None
