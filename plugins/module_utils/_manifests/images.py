# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Replace images wherever a container names one: as its own, in a variable or in an argument.

Operators learn their operands' images from variables and arguments, where `redis:6379` and
`controller` are likely to be something else. There, text must look like an image, or be called one.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from .._rules.errors import refuse
from .._rules.objects import Object, dig
from .release import Release

_REFERENCE = re.compile(
    r"(?P<name>(?:[\w.-]+(?::\d+)?/)?[\w./-]+)(?::(?P<tag>[\w.-]+))?(?P<digest>@\w+:\w+)?"
)
_VERSION = re.compile(r"latest|v\d.*|\d+[.-].*")
_REGISTRY = re.compile(r"(localhost|[^/]*[.:][^/]*)/")
_CALLED_IMAGE = re.compile(r"image|img", re.IGNORECASE)
_CALLED_A_PART = re.compile(
    r"(repo|repository|registry|prefix|base|secrets?|policy|tag)$", re.IGNORECASE
)


def with_images(release: Release, images: Mapping[str, Any]) -> Release:
    """Replace each image whose name, with or without its tag, is a key of `images`."""
    refuse(
        [
            f"images: {key}: expected an image's full reference, such as example.com/app:1.0"
            for key, value in images.items()
            if not isinstance(value, str) or len(value.split()) != 1
        ]
    )
    manifests, hooks = (
        [replace(manifest, content=copy.deepcopy(manifest.content)) for manifest in group]
        for group in (release.manifests, release.hooks)
    )
    replacer = _Replacer(images)
    for container in _containers([manifest.content for manifest in (*manifests, *hooks)]):
        replacer.rewrite(container)
    seen = ", ".join(sorted(replacer.seen)) or "none"
    unused = sorted(set(images) - replacer.used)
    refuse([f"images: no container uses {key}; the manifests use {seen}" for key in unused])
    return replace(release, manifests=manifests, hooks=hooks)


class _Replacer:
    def __init__(self, images: Mapping[str, str]) -> None:
        self._images = images
        self._done: set[int] = set()
        self.used: set[str] = set()
        self.seen: set[str] = set()

    def rewrite(self, container: Object) -> None:
        if isinstance(image := container.get("image"), str) and self._first_visit(container):
            self.seen.add(_name_of(image))
            container["image"] = self._replacement(image)
        for variable in _items(container, "env"):
            if isinstance(dig(variable, "value"), str) and self._first_visit(variable):
                variable["value"] = self._in_text(variable["value"], str(variable.get("name")))
        for words in (_items(container, "command"), _items(container, "args")):
            if words and self._first_visit(words):
                flags = ["", *(w if re.fullmatch(r"-[\w.-]+", str(w)) else "" for w in words)]
                words[:] = [
                    self._in_text(word, flag) if isinstance(word, str) else word
                    for word, flag in zip(words, flags, strict=False)
                ]

    def _first_visit(self, part: object) -> bool:
        """YAML aliases share a part between containers, and it must be rewritten only once."""
        is_new = id(part) not in self._done
        self._done.add(id(part))
        return is_new

    def _replacement(self, image: str) -> str:
        for key in (image, image.partition("@")[0], _name_of(image)):
            if key in self._images:
                self.used.add(key)
                return self._images[key]
        return image

    def _in_text(self, text: str, label: str) -> str:
        """Rewrite one image, or a list of them, each perhaps after `something=`."""

        def rewritten(item: re.Match[str]) -> str:
            before, equals, value = item[0].rpartition("=")
            image = value.strip().strip("\"'")
            called = before if before.startswith("-") else f"{label} {before}"
            if not ((":" in image and image in self._images) or _is_image(image, called)):
                return item[0]
            return before + equals + value.replace(image, self._replacement(image))

        return re.sub(r"[^,\s]+" if _CALLED_IMAGE.search(label) else r"[^,\n]+", rewritten, text)


def _is_image(text: str, label: str) -> bool:
    if not (parts := _REFERENCE.fullmatch(text)):
        return False
    if parts["digest"] or (parts["tag"] and ("/" in text or _VERSION.fullmatch(parts["tag"]))):
        return True
    if _CALLED_A_PART.search(label.strip()):  # The program would add a tag to a full reference.
        return False
    return bool(_CALLED_IMAGE.search(label) or _REGISTRY.match(text))


def _name_of(image: str) -> str:
    return re.sub(r"(:[^/:@]+)?(@.*)?$", "", image, count=1)


def _items(container: Object, key: str) -> list[Any]:
    return value if isinstance(value := container.get(key), list) else []


def _containers(value: Any) -> Iterator[Object]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key in ("containers", "initContainers") and isinstance(item, list):
                yield from (each for each in item if isinstance(each, dict))
            else:
                yield from _containers(item)
    elif isinstance(value, list):
        for item in value:
            yield from _containers(item)
