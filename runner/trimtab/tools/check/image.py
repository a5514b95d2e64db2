"""What the project's Containerfile and requirements say that its image will hold and run."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from trimtab.tools.check import documents
from trimtab.tools.check.documents import Text, UnreadableError, items, place_of, text_at
from trimtab.tools.check.findings import Place
from trimtab.tools.check.recipe import Instruction, Stage, instructions, operator_stages

HOME = "/opt/ansible"
_RECIPES = ("Containerfile", "Dockerfile", "build/Dockerfile")
_REQUIREMENTS = ("requirements.yml", "requirements.yaml", "collections/requirements.yml")
_LISTS = "*requirements*.y*ml"


@dataclass
class Image:
    file: Path | None = None
    steps: list[Instruction] = field(default_factory=list)
    recipe: str = ""
    stages: list[Stage] = field(default_factory=list)
    """Those that are built on the operator base image."""
    entrypoint: list[str] | None = None
    """None where the base image's is kept."""
    requirements: dict[str, Place] = field(default_factory=dict)
    """Collections and roles that are installed at build time: names, or addresses."""

    @classmethod
    def read(cls) -> Self:
        image = cls()
        if recipe := next(filter(Path.is_file, map(Path, _RECIPES)), None):
            with suppress(UnreadableError):
                steps = list(instructions(recipe, documents.read_text(recipe)))
                image.file, image.steps = recipe, steps
                image.recipe = "\n".join(f"{each.text}\n{each.heredoc}" for each in steps)
                image.stages, image.entrypoint = operator_stages(steps), _entrypoint(steps)
        for file in _requirements_files(image.steps):
            content = documents.read_or_nothing(file)
            for entry in (
                *items(content),
                *items(content, "collections"),
                *items(content, "roles"),
            ):
                if name := text_at(entry) or text_at(entry, "name") or text_at(entry, "src"):
                    image.requirements[name] = place_of(name)
        return image

    @property
    def is_ansible_operator(self) -> bool:
        """Say whether it is still built on that image, which lacks the collection trimtab.k8s."""
        return bool(self.stages) and "ansible" in self.stages[-1].base.rpartition("/")[2]

    def may_install(self, name: str) -> bool:
        """Say whether the image may get this collection or role, from what can be told here."""
        has_unnamed = any("/" in each or each.endswith(".tar.gz") for each in self.requirements)
        return has_unnamed or name in self.requirements or name in self.recipe


def _requirements_files(steps: list[Instruction]) -> list[Path]:
    """Return the usual ones, and those that are copied from elsewhere, alone or in a folder."""
    copies = (each.text.split()[:-1] for each in steps if each.name in ("COPY", "ADD"))
    sources = [Path(word.strip('[",').lstrip("/")) for words in copies for word in words]
    copied = [each for source in sources for each in (source, *sorted(source.glob(_LISTS)))]
    files = [*(each for each in copied if each.match(_LISTS)), *map(Path, _REQUIREMENTS)]
    return [each for each in files if each.is_file()]


def _entrypoint(steps: list[Instruction]) -> list[str] | None:
    if not (last := next((each for each in reversed(steps) if each.name == "ENTRYPOINT"), None)):
        return None
    try:
        return [Text.at(last.place, word) for word in json.loads(last.text)]
    except (ValueError, TypeError):  # the shell form
        return ["/bin/sh"]
