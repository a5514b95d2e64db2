"""Turns `watches.yaml` into watches, or into one message that lists all that is wrong with it."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from trimtab.config.content import find_playbook, find_role
from trimtab.config.schema import ContentEntry, WatchEntry
from trimtab.config.settings import Settings
from trimtab.config.source import Location, Source
from trimtab.config.unknown_keys import unknown_keys
from trimtab.config.watch import Finalizer, Watch
from trimtab.engine.interface import Content
from trimtab.errors import TrimtabError
from trimtab.model.objects import GVK

Relocate = Callable[[str], str]
"""Says where a path that is meant for the image lies on this machine."""

_DEFAULT_ARTIFACTS = 20
_MAX_VARS_SIZE = 8 * 2**20
_EXAMPLE = "- {group: example.com, version: v1, kind: Site, role: site}"
_EXPECTED = {
    "bool": "true or false",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
    "int": "a whole number",
    "list": "a list, each item starting with a dash",
    "string": "text",
}


@dataclass(frozen=True)
class WatchesFile:
    watches: tuple[Watch, ...]
    warnings: tuple[str, ...]


class _MistakeError(Exception):
    def __init__(self, location: Location, problem: str) -> None:
        self.location, self.problem = location, problem


def load_watches(settings: Settings, relocate: Relocate = str) -> WatchesFile:
    source = Source(settings.watches_file, settings.environment)
    if not source.data or not isinstance(source.data, list):
        raise TrimtabError(source.describe((), f"expected a list of watches, such as `{_EXAMPLE}`"))
    watches: dict[GVK, Watch] = {}
    errors: list[str] = []
    warnings = list(source.warnings)
    for index, data in enumerate(source.data):
        strays = list(unknown_keys(data, (index,)))
        for stray in strays:
            told = errors if stray.is_error else warnings
            told.append(source.describe(stray.location, stray.problem))
        try:
            entry = WatchEntry.model_validate(data)
            if entry.gvk in watches:
                raise _MistakeError(("kind",), f"{entry.gvk} is watched twice. Keep one entry")
            watches[entry.gvk] = _build(entry, settings, relocate)
        except ValidationError as invalid:
            misspelt = {(*stray.location[:-1], stray.meant) for stray in strays}
            errors += [
                source.describe(location, _explain(error))
                for error in invalid.errors()
                if (location := (index, *error["loc"])) not in misspelt
            ]
        except _MistakeError as mistake:
            errors.append(source.describe((index, *mistake.location), mistake.problem))
    if errors:
        raise TrimtabError("\n".join([*errors, *warnings]))
    return WatchesFile(tuple(watches.values()), tuple(warnings))


def _explain(error: ErrorDetails) -> str:
    if error["type"] == "missing":
        return "missing. Add this key"
    if error["type"] == "string_too_short":
        return "empty. Give it a value"
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    found = type(error["input"]).__name__.replace("dict", "mapping")
    found = f"a {found}" if isinstance(error["input"], dict | list) else repr(error["input"])
    if expected := _EXPECTED.get(error["type"].split("_")[0]):
        return f"found {found}. Write {expected}"
    return f"found {found}. {error['msg'].replace('Input should', 'It should')}"


def _build(entry: WatchEntry, settings: Settings, relocate: Relocate) -> Watch:
    if not (content := _content(entry, (), settings, relocate)):
        raise _MistakeError((), f"{entry.kind} has nothing to run. Add `role` or `playbook`")
    finalizer = None
    if entry.finalizer:
        own_content = _content(entry.finalizer, ("finalizer",), settings, relocate)
        if not own_content and not entry.finalizer.vars:
            raise _MistakeError(
                ("finalizer",),
                "a deletion would run like any other change. Add `role`, `playbook` or `vars`",
            )
        finalizer = Finalizer(entry.finalizer.name, own_content or content, entry.finalizer.vars)
    return Watch(
        gvk=entry.gvk,
        content=content,
        vars=entry.vars,
        finalizer=finalizer,
        selector=entry.selector.build(),
        blacklist=frozenset(item.gvk for item in entry.blacklist),
        reconcile_period=entry.reconcile_period or settings.reconcile_period,
        run_timeout=settings.run_timeout if entry.run_timeout is None else entry.run_timeout,
        workers=_workers(entry.gvk, settings),
        verbosity=_verbosity(entry.gvk, settings),
        max_runner_artifacts=entry.max_runner_artifacts or _DEFAULT_ARTIFACTS,
        manage_status=entry.manage_status,
        standard_conditions=entry.standard_conditions,
        snake_case_parameters=entry.snake_case_parameters,
        mark_unsafe=settings.mark_unsafe if entry.mark_unsafe is None else entry.mark_unsafe,
        watch_dependent_resources=entry.watch_dependent_resources and settings.inject_owner_ref,
        watch_cluster_scoped_resources=entry.watch_cluster_scoped_resources,
        watch_annotations_changes=entry.watch_annotations_changes,
        watch_read_resources=entry.watch_read_resources,
        trigger_on_own_writes=entry.trigger_on_own_writes,
        skip_unchanged=entry.skip_unchanged,
    )


def _content(
    entry: ContentEntry, location: Location, settings: Settings, relocate: Relocate
) -> Content | None:
    _check_vars(entry.vars, (*location, "vars"))
    try:
        if entry.playbook:
            return find_playbook(relocate(entry.playbook))
        return find_role(relocate(entry.role), settings.ansible_environment) if entry.role else None
    except (ValueError, OSError) as error:
        key = "playbook" if entry.playbook else "role"
        raise _MistakeError((*location, key), str(error)) from None


def _check_vars(variables: object, location: Location) -> None:
    # Aliases let a few lines stand for an endless value, so stop counting at the limit.
    size = 0
    try:
        for piece in json.JSONEncoder().iterencode(variables):
            if (size := size + len(piece)) > _MAX_VARS_SIZE:
                raise ValueError("larger than 8 MiB")
    except (ValueError, TypeError, RecursionError) as error:
        raise _MistakeError(location, f"{error}. Use plain, finite values") from None


def _workers(gvk: GVK, settings: Settings) -> int | None:
    count = _per_kind(gvk, settings, "MAX_CONCURRENT_RECONCILES", "WORKER")
    return count if count is not None and count > 0 else settings.max_concurrent_reconciles


def _verbosity(gvk: GVK, settings: Settings) -> int:
    level = _per_kind(gvk, settings, "ANSIBLE_VERBOSITY")
    return level if level is not None and 0 <= level <= 7 else settings.ansible_verbosity


def _per_kind(gvk: GVK, settings: Settings, *prefixes: str) -> int | None:
    """Read the first of these variables that is set for the kind, if it holds an integer."""
    suffix = f"{gvk.kind}_{gvk.group}".upper().replace(".", "_")
    names = [name for prefix in prefixes if (name := f"{prefix}_{suffix}") in settings.environment]
    try:
        return int(settings.environment[names[0]]) if names else None
    except ValueError:
        return None
