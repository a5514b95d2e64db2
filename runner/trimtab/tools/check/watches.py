"""Checks `watches.yaml` with the runner's own loader, and keeps the entries that are sound."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import ValidationError

from trimtab.config.content import find_playbook, find_role
from trimtab.config.schema import ContentEntry, WatchEntry
from trimtab.config.settings import Settings
from trimtab.config.source import Location, Source
from trimtab.config.watches_file import load_watches
from trimtab.engine.interface import Content
from trimtab.errors import TrimtabError
from trimtab.model.objects import GVK
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.image import HOME, Image

# The loader looks on this machine for what the file places in the image. We look again below.
_ABOUT_CONTENT = re.compile(r"(finalizer\.)?(role|playbook): there is no ")
# An error from the loader lists its warnings too.
_WARNING = re.compile(r"unknown, and ignored|given twice|only the first YAML document")
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")


@dataclass
class Watches:
    entries: list[tuple[WatchEntry, Place]] = field(default_factory=list)
    content: dict[Content, Place] = field(default_factory=dict)
    runs: dict[GVK, list[Content | None]] = field(default_factory=dict)
    """A kind's own content, and then its finalizer's if it has any. None was not found."""
    findings: list[Finding] = field(default_factory=list)


def in_project(path: str) -> str:
    """Turn a path in the image into one in the project, which is the working directory."""
    return re.sub(rf"(^|:){HOME}(?=/|:|$)", r"\1.", path)


def check_watches(settings: Settings, image: Image) -> Watches:
    file, watches = settings.watches_file, Watches()
    try:
        messages, failed = load_watches(settings).warnings, False
    except TrimtabError as error:
        messages, failed = tuple(str(error).splitlines()), True
    for text in messages:
        is_error = failed and not _WARNING.search(text)
        finding = Finding.from_loader(file, text, "error" if is_error else "warning")
        if not _ABOUT_CONTENT.match(finding.message):
            watches.findings.append(finding)
    try:
        source = Source(file, settings.environment)
    except TrimtabError:
        return watches

    def place(*location: str | int) -> Place:
        return Finding.from_loader(file, source.describe(location, "."), "error").place

    for index, entry in _entries(source):
        if _KIND.fullmatch(entry.kind):
            watches.entries.append((entry, place(index, "kind")))
        else:
            words = f"No kind can be called {entry.kind!a}.", "Use plain letters and digits."
            watches.findings.append(Finding(place(index, "kind"), "error", "watches", *words))
        sections: list[tuple[ContentEntry | None, Location]] = [
            (entry, [index]),
            (entry.finalizer, [index, "finalizer"]),
        ]
        for section, location in sections:
            if section and (section.playbook or section.role):
                where = place(*location, "playbook" if section.playbook else "role")
                content = None
                try:
                    watches.content.setdefault(content := _find(section, settings), where)
                except (ValueError, OSError):
                    watches.findings.append(_not_found(section, where, image))
                watches.runs.setdefault(entry.gvk, []).append(content)
    return watches


def _entries(source: Source) -> Iterator[tuple[int, WatchEntry]]:
    for index, data in enumerate(source.data if isinstance(source.data, list) else ()):
        try:
            yield index, WatchEntry.model_validate(data)
        except ValidationError:
            continue


def _find(section: ContentEntry, settings: Settings) -> Content:
    if section.playbook:
        return find_playbook(in_project(section.playbook))
    environment = {name: in_project(value) for name, value in settings.ansible_environment.items()}
    return find_role(in_project(section.role), environment)


def _not_found(section: ContentEntry, place: Place, image: Image) -> Finding:
    what, name = ("playbook", section.playbook) if section.playbook else ("role", section.role)
    required = what == "role" and "." in name and image.may_install(".".join(name.split(".")[:2]))
    if required or name in image.requirements or in_project(name).startswith(("/", "$")):
        message = f"The {what} {name} is not in the project or installed here, so it is unchecked."
        return Finding(place, "warning", "watches", message, "Make sure that the image has it.")
    path = in_project(name) if section.playbook or "/" in name else f"roles/{name}"
    remedy = f"Create {path}, or correct the name."
    return Finding(place, "error", "watches", f"There is no {what} {name}.", remedy)
