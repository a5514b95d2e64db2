# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads and merges kubeconfig files by client-go's rules.

The first file to name a cluster, user or context supplies all of it, and a relative path starts at
the file that holds it. Like kubectl, this ignores an unknown field and refuses a mistyped one.
"""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._rules.documents import decode, parse
from .._rules.errors import InputError
from .._rules.limits import FILE_BYTES

Fields = dict[str, Any]

# The shape of each field that has a meaning. `bytes` is base64, and `Path` is a file's name.
_CLUSTER = {
    "server": str,
    "tls-server-name": str,
    "insecure-skip-tls-verify": bool,
    "certificate-authority": Path,
    "certificate-authority-data": bytes,
    "proxy-url": str,
    "disable-compression": bool,
    "extensions": [{"name": str, "extension": object}],
}
_USER = {
    "client-certificate": Path,
    "client-certificate-data": bytes,
    "client-key": Path,
    "client-key-data": bytes,
    "token": str,
    "tokenFile": Path,
    "username": str,
    "password": str,
    "as": str,
    "as-uid": str,
    "as-groups": [str],
    "as-user-extra": {str: [str]},
    "auth-provider": {"name": str, "config": {str: str}},
    "exec": {
        "command": str,
        "args": [str],
        "env": [{"name": str, "value": str}],
        "apiVersion": str,
        "installHint": str,
        "provideClusterInfo": bool,
        "interactiveMode": str,
    },
}
_CONFIG = {
    "apiVersion": str,
    "kind": str,
    "current-context": str,
    "clusters": [{"name": str, "cluster": _CLUSTER}],
    "users": [{"name": str, "user": _USER}],
    "contexts": [{"name": str, "context": {"cluster": str, "user": str, "namespace": str}}],
}
_WORDS = {bool: "true or false", list: "a list", Mapping: "a mapping", str: "text"}


@dataclass(frozen=True)
class Context:
    """A context, with the fields of its cluster and its user. Empty fields are left out."""

    cluster: Fields = field(default_factory=dict, repr=False)
    user: Fields = field(default_factory=dict, repr=False)
    namespace: str = ""
    user_name: str = ""
    user_file: Path | None = None


class Kubeconfig:
    def __init__(self) -> None:
        self.current_context = ""
        self.files: list[Path] = []
        self._entries: dict[tuple[str, str], tuple[Fields, Path | None]] = {}

    def add_files(self, paths: Iterable[Path]) -> None:
        """Merge in those of the files that exist."""
        for path in paths:
            try:
                document = read_document(path)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise InputError(f"cannot read {path}: {error.strerror}") from None
            self.files.append(path)
            self.add(document, path)

    def add(self, document: Any, path: Path | None = None) -> None:
        folder = path.parent.absolute() if path else Path.cwd()
        where = f"{path}: " if path else ""
        try:
            config = _checked(document, _CONFIG, "", folder)
        except InputError as error:
            raise InputError(f"{where}{error}") from None
        for name, expected in (("kind", "Config"), ("apiVersion", "v1")):
            if config.get(name, expected) != expected:
                raise InputError(f"{where}{name} is {config[name]}, not {expected}")
        self.current_context = self.current_context or config.get("current-context", "")
        for sort in ("cluster", "user", "context"):
            entries = config.get(f"{sort}s", [])
            names = [entry.get("name", "") for entry in entries]
            for name, entry in zip(names, entries, strict=True):
                if names.count(name) > 1:
                    raise InputError(f"{where}two {sort}s are named {name}")
                fields = entry.get(sort, {})
                if "/" in (command := fields.get("exec", {}).get("command", "")):
                    fields["exec"]["command"] = str(_resolve(command, folder))
                self._entries.setdefault((sort, name), (fields, path))

    def context(self, name: str = "") -> Context:
        """Return the named context, or else the current one, which is empty if there is none."""
        if not (name := name or self.current_context):
            return Context()
        if ("context", name) not in self._entries:
            known = ", ".join(each for sort, each in self._entries if sort == "context")
            raise InputError(f"there is no context {name} (there is: {known or 'none'})")
        context = self._entries["context", name][0]
        cluster = self._entries.get(("cluster", context.get("cluster", "")), ({}, None))[0]
        user, user_file = self._entries.get(("user", context.get("user", "")), ({}, None))
        return Context(
            cluster, user, context.get("namespace", ""), context.get("user", ""), user_file
        )


def read_document(path: Path) -> Any:
    """Return a file's first document: kubectl reads no other."""
    text = decode(path.read_bytes(), str(path))
    documents = parse(text, str(path), object_bytes=FILE_BYTES)
    return next((document for _place, document in documents), None)


def _checked(value: Any, shape: Any, place: str, folder: Path) -> Any:
    """Return `value` as `shape` reads it. A message names the field, and never quotes it."""
    if shape is object:
        return value
    kinds: dict[type, Any] = {dict: Mapping, list: list}
    expected: Any = kinds.get(type(shape)) or (bool if shape is bool else str)
    if value is None:
        value = {} if expected is Mapping else expected()
    if not isinstance(value, expected):
        raise InputError(f"{place.lstrip('.') or 'the content'} must be {_WORDS[expected]}")
    if expected is list:
        return [_checked(each, shape[0], f"{place}[{i}]", folder) for i, each in enumerate(value)]
    if expected is Mapping:
        fields = {
            name: _checked(each, shape.get(name) or shape[str], f"{place}.{name}", folder)
            for name, each in value.items()
            if each is not None and (name in shape or str in shape)
        }
        return {name: each for name, each in fields.items() if each or each == {}}
    if shape is bytes:
        try:
            return base64.b64decode(value.replace("\r", "").replace("\n", ""), validate=True)
        except ValueError:
            raise InputError(f"{place.lstrip('.')} is not base64") from None
    return _resolve(value, folder) if shape is Path and value else value


def _resolve(name: str, folder: Path) -> Path:
    # Go drops `..` by spelling, wherever a symbolic link on the way may lead.
    return Path(name if name.startswith("/") else os.path.normpath(folder / name))
