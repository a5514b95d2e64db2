"""What is particular to one operator: the input file, and the manifests that it names."""

import subprocess
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict

Object = dict[str, Any]


class Story(BaseModel):
    """docs/lives.md explains each key. Paths are relative to the operator's folder."""

    model_config = ConfigDict(extra="forbid")

    folder: Path
    manifests: list[Path] = [Path("config/default")]
    namespace: str | None = None
    sample: Path
    edit: Object
    drift: list[str]
    args: list[str] = []
    environment: dict[str, str] = {}
    waits_for_pods: bool = False
    periodic: bool = False
    exec_answers: dict[str, str] = {}
    companion: list[str] = []
    random: list[str] = []
    times: list[str] = []
    deliberate: dict[str, str] = {}

    @classmethod
    def load(cls, path: Path) -> Self:
        story = cls.model_validate(yaml.safe_load(path.read_text()))
        story.folder = (path.parent / story.folder).resolve()
        return story

    def read(self, path: Path, kubectl: Path) -> list[Object]:
        """The objects of a YAML file or a kustomize folder."""
        path = self.folder / path
        if path.is_dir():
            text = subprocess.check_output([kubectl, "kustomize", path], text=True)
        else:
            text = path.read_text()
        return [each for each in yaml.safe_load_all(text) if each]
