# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Collect manifests from options, files, folders and kustomize projects, and check their shape.

Their text is never evaluated. Every problem is reported with its file, document and field.
"""

from __future__ import annotations

import base64
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._rules.documents import parse, read
from .._rules.errors import InputError, refuse
from .._rules.kustomize import KUSTOMIZATIONS, RENDERERS
from .._rules.limits import excess
from .._rules.objects import Manifest, dig, fits_a_path

SUFFIXES = (".yaml", ".yml", ".json")
PAYLOAD_MARKS = ("image-references", "release-metadata")
_RENDER_SECONDS, _TIMED_OUT = 300, 124
_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9][-a-z0-9]*")
_TYPE_NAMES = {bool: "a boolean", int: "a number", float: "a number", list: "a list", dict: "a map"}


def load(module: Any, paths: Sequence[str], definition: Any = None) -> list[Manifest]:
    """Return the manifests at `paths`, then those given inline. `module` runs kustomize."""
    manifests: list[Manifest] = []
    problems: list[str] = []

    def add(documents: Iterator[tuple[str, Any]], file: str = "") -> None:
        try:
            for place, document in documents:
                for origin, content in _unpacked(place, document):
                    found = [f"{origin}: {problem}" for problem in shape_problems(content)]
                    problems.extend(found)
                    if not found:
                        manifests.append(Manifest(content, origin, file))
        except InputError as error:
            problems.append(str(error))

    for path in paths:
        before = len(manifests) + len(problems)
        for source in _sources(path):
            add(_read(module, source), source.name)
        if len(manifests) + len(problems) == before:
            problems.append(f"{path}: holds no manifests (in a folder: {', '.join(SUFFIXES)})")
    if definition is not None:
        add(_inline(definition, "definition"))
    refuse(problems)
    return manifests


def from_text(text: str, source: str) -> list[Manifest]:
    """Return the manifests in text that was rendered or downloaded. `source` names it in errors."""
    return from_documents(parse(text, source))


def from_documents(parsed: Iterable[tuple[str, Any]]) -> list[Manifest]:
    documents = [each for placed in parsed for each in _unpacked(*placed)]
    refuse([f"{at}: {problem}" for at, content in documents for problem in shape_problems(content)])
    return [Manifest(content, origin) for origin, content in documents]


def shape_problems(content: Any) -> Iterator[str]:
    """Yield what is wrong with a manifest that the API server could not be asked about."""
    if not isinstance(content, Mapping):
        yield f"expected an object with apiVersion, kind and metadata, not {_type_name(content)}"
        return
    if problem := excess(content):
        yield problem
        return
    name, namespace = dig(content, "metadata", "name"), dig(content, "metadata", "namespace")
    required = {"apiVersion": content.get("apiVersion"), "kind": content.get("kind")}
    for field, value in (required | {"metadata.name": name}).items():
        if value in (None, ""):
            yield f"{field}: missing{_near_miss(content, field)}"
        elif not isinstance(value, str):
            yield _not_text(field, value)
    if isinstance(version := content.get("apiVersion"), str) and not _API_VERSION.fullmatch(
        version
    ):
        yield f"apiVersion: {version!r} is not like v1 or apps/v1"
    for field, value in (("name", name), ("namespace", namespace)):
        if isinstance(value, str) and not fits_a_path(value):
            yield f"metadata.{field}: {value!r} is not a valid name"
    if namespace is not None and not isinstance(namespace, str):
        yield _not_text("metadata.namespace", namespace)
    text_maps = ["metadata.labels", "metadata.annotations"]
    if content.get("apiVersion") == "v1" and content.get("kind") in ("ConfigMap", "Secret"):
        # Checked here because the server's complaint would quote the value.
        text_maps += ["data", "stringData"]
    for field in text_maps:
        yield from _text_map_problems(field, dig(content, *field.split(".")), content.get("kind"))
    yield from _json_problems(content, "")


def _text_map_problems(field: str, values: Any, kind: Any) -> Iterator[str]:
    if values is not None and not isinstance(values, Mapping):
        yield f"{field}: expected a map, not {_type_name(values)}"
        return
    for key, value in (values or {}).items():
        if kind == "Secret" and not re.fullmatch(r"[-\w./]+", key):  # As in {password:abc}
            yield f"{field}: a key holds other signs than -._; is a space missing after a colon?"
        elif not isinstance(value, str):
            if value is not None or field == "stringData":
                yield _not_text(f"{field}.{key}", value)
        elif (kind, field) == ("Secret", "data"):
            try:
                base64.b64decode(re.sub("[\r\n]", "", value), validate=True)
            except ValueError:
                yield f"data.{key}: not base64; put plain text under stringData"


def _json_problems(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _json_problems(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _json_problems(item, f"{path}[{index}]")
    elif not isinstance(value, str | int | float | None) or (
        isinstance(value, float) and not math.isfinite(value)
    ):
        yield f"{path}: not a value that JSON can hold; put it in quotes"


def _type_name(value: Any) -> str:
    return "nothing" if value is None else _TYPE_NAMES.get(type(value), "text")


def _not_text(field: str, value: Any) -> str:
    return f"{field}: expected text, not {_type_name(value)}; put it in quotes"


def _near_miss(content: Mapping[str, Any], field: str) -> str:
    if field == "metadata.name" and dig(content, "metadata", "generateName"):
        return "; generateName cannot be applied twice, so give a name"
    typed = [key for key in content if key.replace("_", "").lower() == field.lower()]
    return f"; found {typed[0]}" if typed and typed[0] != field else ""


def _unpacked(origin: str, document: Any) -> Iterator[tuple[str, Any]]:
    kind = dig(document, "kind")
    if isinstance(document, list):
        items = document
    elif isinstance(kind, str) and kind.endswith("List") and "items" in document:
        items = document["items"] or []
        if not isinstance(items, list):
            raise InputError(f"{origin}: items: expected a list, not {_type_name(items)}")
        if kind != "List":  # The server leaves the type out of a typed list's items.
            header = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
            items = [header | item if isinstance(item, dict) else item for item in items]
    else:
        yield origin, document
        return
    for number, item in enumerate(items, 1):
        yield from _unpacked(f"{origin}, item {number}", item)


def _inline(definition: Any, origin: str) -> Iterator[tuple[str, Any]]:
    if isinstance(definition, str):
        if re.fullmatch(r"[^\s:{]+\.(ya?ml|json)", definition):
            raise InputError(f"{origin}: holds a path where a manifest belongs; give it as src")
        yield from parse(definition, origin)
    elif isinstance(definition, list):
        for number, item in enumerate(definition, 1):
            yield from _inline(item, f"{origin}, item {number}")
    elif definition is not None:
        yield origin, definition


def is_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in KUSTOMIZATIONS)


def project_of(path: Path) -> Path | None:
    """Return the kustomize project that a path stands for. An operator-sdk project has one."""
    if path.name in KUSTOMIZATIONS:
        return path.parent
    return next(filter(is_project, (path, path / "config/default")), None)


def read_document(path: Path) -> Any:
    """Return the first document of a file that is no manifest, or None."""
    return next((document for place, document in _read(None, path)), None)


def _sources(given: str) -> list[Path]:
    """Return the files, or the one kustomize project, that a path stands for."""
    if not given.strip():
        raise InputError("src: a path is empty")
    if re.search(r"\n.|\bkind['\"]?:", given):  # Not quoted, since it may hold a Secret.
        raise InputError("src: holds a manifest where a path belongs; give it as definition")
    if "://" in given:  # Not quoted, since it may hold a password.
        raise InputError("src: a URL must start with https://, http:// or oci://")
    path = Path(given)
    try:
        path.stat()
    except FileNotFoundError:
        raise InputError(
            f"{path}: no such file or folder on the host that runs the module"
            + ("" if path.is_absolute() else f" (looked in {Path.cwd()})")
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not path.is_dir():
        return [project_of(path) or path]
    if project := project_of(path):
        return [project]

    def unreadable(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    files = []
    for folder, subfolders, names in os.walk(path, onerror=unreadable, followlinks=True):
        if is_project(Path(folder)):
            raise InputError(f"{path}: holds the kustomize project {folder}; name that in src")
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        files += [
            Path(folder, name)
            for name in names
            if name.lower().endswith(SUFFIXES) and not name.startswith(".")
        ]
    return sorted(files)


def _read(module: Any, source: Path) -> Iterator[tuple[str, Any]]:
    if source.is_dir():
        yield from parse(_rendered(module, source), f"{source} (rendered by kustomize)")
        return
    yield from parse(read(source), str(source))


def _rendered(module: Any, project: Path) -> str:
    for program, verb in RENDERERS:
        if found := module.get_bin_path(program):
            command = [found, verb, str(project.absolute())]
            if limiter := module.get_bin_path("timeout"):  # A remote base may never answer.
                command = [limiter, str(_RENDER_SECONDS), *command]
            status, output, errors = module.run_command(command, expand_user_and_vars=False)
            if status == _TIMED_OUT:
                errors = f"no result after {_RENDER_SECONDS} s"
            if status:
                raise InputError(f"{project}: {program} {verb} failed: {errors.strip()}")
            return str(output)
    raise InputError(f"{project}: rendering it needs kustomize, kubectl or oc on the PATH")
