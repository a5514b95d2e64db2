"""Reports to the run's process what the play goes by. Each worker has the copy that it forked with.

A report is a line of JSON, appended before the call that it is about.
"""

import functools
import json
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import ansible
from ansible import constants, context
from ansible.errors import AnsibleError

from trimtab.engine.origins import name_at
from trimtab.model.reach import PROJECT_VARIABLE, REPORT_VARIABLE, Reach, Refusal, Use
from trimtab.model.reach.variables import of_file

_BESIDE_A_PLAYBOOK = (
    *("collections", "files", "group_vars", "host_vars", "library", "module_utils", "roles"),
    *("templates", "action_plugins", "filter_plugins", "lookup_plugins", "test_plugins"),
    "vars_plugins",
)
_PLUGIN_PATHS = ("ACTION", "FILTER", "LOOKUP", "TEST", "VARS")
_COLLECTIONS = "/ansible_collections/"


class Refused(AnsibleError):
    pass


class _Task(threading.local):
    name = ""


class Witness:
    def __init__(self) -> None:
        self.task = _Task()
        self.facts: set[str] = set()
        """The variables that hold gathered facts."""
        self._report = ""
        self.refusal = Refusal()
        self._told: set[str] = set()
        self._project: tuple[str, ...] = ()
        self._covered: tuple[str, ...] = ()
        """Folders of which no single file need be reported. Each ends in a slash."""

    def begin(self) -> None:
        """Call it once the command line is parsed."""
        self._report = os.environ.get(REPORT_VARIABLE, "")
        if not self._report:
            return
        self.refusal = Refusal.given_in(os.environ)
        homes = [_absolute(each).rpartition("/")[0] for each in context.CLIARGS["args"]]
        project = os.environ.get(PROJECT_VARIABLE, "").split(os.pathsep)
        self._project = tuple(f"{each}/" for each in (*project, *homes) if each.strip("/"))
        run_directory = Path(os.environ["AWX_ISOLATED_DATA_DIR"]).parents[1]
        given = (run_directory, os.environ["TMPDIR"], Path(ansible.__file__).parent)
        self._covered = tuple(f"{each}/" for each in given)
        beside = (f"{home}/{name}" for home in homes for name in _BESIDE_A_PLAYBOOK)
        # The project's own folder may be on a search path, and holds much that is no input.
        searched = (each for each in _configured() if f"{each}/" not in self._project)
        self.rely_on((*searched, *beside))
        self._tell(observing=True)

    @property
    def is_on(self) -> bool:
        return bool(self._report)

    def admit(self, use: Use) -> None:
        """Raises Refused."""
        if use.reach:
            self.reaches(use.reach)
        for path in use.paths:
            self.reads(os.path.expandvars(path))
        if use.variables:
            self._tell(variables=list(use.variables))
        if use.sets_metric:
            self._tell(task=self.task.name, doubt="sets a metric")

    def reaches(self, how: Reach) -> None:
        refused = self.refusal.covers(how, self.task.name)
        self._tell(task=self.task.name, means=how.means, refused=refused)
        if refused:
            raise Refused(f"Not run, since it reaches outside the Kubernetes API: {how.means}")

    def reads(self, given: str) -> None:
        """The file or folder need not exist."""
        if not self._report or self.covers(path := _absolute(given)):
            return
        if collection := _collection_of(path):
            self.rely_on([collection])
        elif f"{path}/".startswith(self._project):
            self._tell(files=[path])
        else:
            self.reaches(of_file(path))

    def covers(self, path: str) -> bool:
        return f"{path}/".startswith(self._covered)

    def rely_on(self, given: Iterable[str]) -> None:
        """Count all that is in these folders as the run's content, wherever they are."""
        paths = (_collection_of(path) or path for path in map(_absolute, given))
        if new := [path for path in paths if not self.covers(path)]:
            self._covered += tuple(f"{path}/" for path in new)
            self._tell(files=new)

    def uses_code_at(self, path: str) -> None:
        if _COLLECTIONS in path:
            self.rely_on([path])

    def _tell(self, **finding: object) -> None:
        if self._report and (line := json.dumps(finding)) not in self._told:
            with Path(self._report).open("a", encoding="ascii") as file:
                file.write(f"{line}\n")
            self._told.add(line)


witness = Witness()


def name_of(plugin: Any) -> str:
    return name_of_code(getattr(plugin, "_original_path", None))


def name_of_code(path: object) -> str:
    witness.uses_code_at(str(path or ""))
    return name_at(str(path or ""))


def announced(how: Reach, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def announce(*args: Any, **options: Any) -> Any:
        witness.reaches(how)
        return function(*args, **options)

    return announce


def _configured() -> Iterable[str]:
    """Where Ansible looks for its settings, and for roles, collections and plugins."""
    settings = (constants.CONFIG_FILE, os.environ.get("ANSIBLE_CONFIG"), "~/.ansible.cfg")
    inventory = os.environ.get("ANSIBLE_INVENTORY")
    folders = [*constants.DEFAULT_ROLES_PATH, *constants.COLLECTIONS_PATHS]
    plugins = [*constants.DEFAULT_MODULE_PATH, *constants.DEFAULT_MODULE_UTILS_PATH]
    for kind in _PLUGIN_PATHS:
        plugins += getattr(constants, f"DEFAULT_{kind}_PLUGIN_PATH")
    for each in plugins:  # the usual ones are side by side
        parent = each.rpartition("/")[0]
        folders.append(parent if parent.endswith("ansible/plugins") else each)
    found = filter(None, (*settings, "/etc/ansible/ansible.cfg", inventory, *folders))
    return dict.fromkeys(map(_absolute, found))


def _collection_of(path: str) -> str:
    root, found, inside = path.rpartition(_COLLECTIONS)
    parts = inside.split("/")
    return f"{root}{found}{parts[0]}/{parts[1]}" if found and len(parts) > 1 else ""


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111 (as Ansible does)
