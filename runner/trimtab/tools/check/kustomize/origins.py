"""Gives kustomize's output back its places, by finding each part in a resource or a patch.

What cannot be found there keeps the place of the nearest part around it.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from trimtab.tools.check import documents
from trimtab.tools.check.documents import Text, get, place_of, text_at, texts_in
from trimtab.tools.check.findings import Place
from trimtab.tools.check.manifests import Manifest

ORIGIN = "config.kubernetes.io/origin"


class Origins:
    def __init__(self, root: Path, resources: Sequence[Manifest], patches: list[Any]) -> None:
        self._root, self._resources = root, resources
        self._patched_texts = {str(text): text.place for text in texts_in(patches)}
        self._patched_fields = list(_fields(patches))

    def restore(self, rendered: Manifest) -> Manifest:
        file = self._file_of(rendered)
        sources = [
            each
            for each in self._resources
            if (place_of(each.content).file, each.kind) == (file, rendered.kind)
            and each.name in rendered.name  # which may have gained a prefix or a suffix
        ]
        source = max(sources, key=lambda each: len(each.name), default=Manifest({})).content
        around = place_of(source) if source else Place(file)
        return Manifest(self._placed(rendered.content, source, around))

    def _file_of(self, rendered: Manifest) -> Path:
        note = text_at(rendered.content, "metadata", "annotations", ORIGIN)
        origin = next(iter(documents.parse(note, Place(self._root))), None)
        name = text_at(origin, "path") or text_at(origin, "configuredIn") or self._root.name
        return Path(os.path.normpath(self._root.parent / name))

    def _placed(self, value: Any, source: Any, around: Place) -> Any:
        if isinstance(value, dict):
            places = {key: self._key_place(key, value[key], source) or around for key in value}
            return {
                _at(key, places[key]): self._placed(item, get(source, key), places[key])
                for key, item in value.items()
            }
        if isinstance(value, list):
            had = source if isinstance(source, list) else []
            return [
                self._placed(item, _counterpart(item, index, had), around)
                for index, item in enumerate(value)
            ]
        if isinstance(value, str):
            return source if source == value else _at(value, self._patched_texts.get(value, around))
        return value

    def _key_place(self, key: Any, value: Any, source: Any) -> Place | None:
        if get(source, key) != value:
            for patched_key, patched_value in reversed(self._patched_fields):
                if (patched_key, patched_value) == (key, value):
                    return place_of(patched_key)
        return place_of(source, key) if isinstance(source, dict) and key in source else None


def _at(value: Any, place: Place) -> Any:
    return Text.at(place, value) if isinstance(value, str) else value


def _counterpart(item: Any, index: int, had: list[Any]) -> Any:
    if name := text_at(item, "name"):
        alike = [each for each in had if text_at(each, "name") == name]
    else:
        alike = [each for each in had if each == item]
    return next(iter(alike or had[index:]), None)


def _fields(value: Any) -> Iterator[tuple[Text, Any]]:
    if isinstance(value, dict):
        yield from ((key, item) for key, item in value.items() if isinstance(key, Text))
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _fields(item)
