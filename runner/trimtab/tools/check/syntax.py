"""Has `ansible-playbook --syntax-check` load a project's content. No task runs.

Ansible stops at its first error, so it is asked again about the rest. Modules and roles that only
the image will have get empty stand-ins, so that what follows them is checked too.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from trimtab.errors import TrimtabError
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.check.image import Image
from trimtab.tools.check.tasks import Survey, collection_of
from trimtab.tools.check.watches import in_project

_TIMEOUT = 300
_BUNDLED = {"ansible.builtin", "ansible.legacy", "trimtab.k8s"}
# ansible-core 2.18 words its errors in one way, and 2.19 in another.
_ERROR = re.compile(r"^(?:\[ERROR\]:|ERROR!) (.+)", re.M | re.S)
_ORIGIN = re.compile(
    r"^Origin: (.+?)(?::(\d+))?(?::\d+)?$|appears to be in '(.+)': line (\d+)", re.M
)
_NO_MODULE = re.compile(r"couldn't resolve module/action '([^']+)'")
_NO_ROLE = re.compile(r"he role '([^']+)' was not found")
_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")


class Syntax:
    def __init__(self, image: Image, environment: Mapping[str, str], scratch: Path) -> None:
        self._image, self._scratch = image, scratch
        self._stand_ins = scratch / "stand-ins"
        paths = {k: in_project(v) for k, v in environment.items() if re.match("ANSIBLE_.*PATH", k)}
        self._environment = environment = {**os.environ, **paths}
        roles = (
            environment.get("ANSIBLE_ROLES_PATH"),
            "roles",
            "~/.ansible/roles",
            self._stand_ins,
        )
        environment |= {
            "ANSIBLE_ROLES_PATH": os.pathsep.join(str(each) for each in roles if each),
            "ANSIBLE_LOCAL_TEMP": str(scratch / "tmp"),
            "ANSIBLE_LOG_PATH": os.devnull,
            "ANSIBLE_FORCE_COLOR": "0",
            "ANSIBLE_NOCOLOR": "1",
            "ANSIBLE_VERBOSITY": "0",
        }

    def check(self, survey: Survey) -> Iterator[Finding]:
        yield from self._check_collections(survey)
        pending = {}
        for number, (play, place) in enumerate(survey.plays):
            (playbook := self._scratch / f"{number}.json").write_text(json.dumps([play]))
            pending[str(playbook)] = place
        while pending:
            options = (
                "--syntax-check",
                "--inventory=localhost,",
                f"--module-path={self._stand_ins}",
            )
            path = filter(None, [os.environ.get("PYTHONPATH"), str(self._stand_ins)])
            done = self._run("playbook", *options, *pending, PYTHONPATH=os.pathsep.join(path))
            if done.returncode == 0:
                return
            passed = re.findall(r"(?m)^playbook: (.+)$", done.stdout)
            pending = {file: place for file, place in pending.items() if file not in passed}
            failed = next(iter(pending), "")
            finding, go_on = self._explain(done.stderr, pending.get(failed, Place(Path())))
            yield from filter(None, [finding])
            if not go_on:
                pending.pop(failed, None)

    def _check_collections(self, survey: Survey) -> Iterator[Finding]:
        first_uses: dict[str, Place] = {}
        for module, place in sorted(survey.modules.items(), key=lambda item: item[1]):
            if (collection := collection_of(module)) not in _BUNDLED:
                first_uses.setdefault(collection, place)
                if self._is_absent(collection):
                    self._stand_in(module, "module")
        for collection, place in first_uses.items():
            is_listed = self._image.may_install(collection)
            if self._is_absent(collection):
                yield self._absence(f"The collection {collection}", collection, place)
            elif self._image.recipe and not is_listed:
                message = f"{collection} is installed here, but nothing puts it in the image."
                remedy = "List it in requirements.yml, and install that in the Containerfile."
                yield Finding(place, "warning", "ansible", message, remedy)

    def _absence(self, what: str, requirement: str, place: Place) -> Finding:
        if not self._image.may_install(requirement):
            message = f"{what} is neither installed nor in requirements.yml."
            return Finding(
                place, "error", "ansible", message, "Correct the name, or list it there."
            )
        return Finding(
            self._image.requirements.get(requirement, place),
            "warning",
            "ansible",
            f"{what} is not installed here, so what it brings is unchecked.",
            "Run `ansible-galaxy install -r requirements.yml`.",
        )

    def _explain(self, output: str, asked_at: Place) -> tuple[Finding | None, bool]:
        """Return the finding for Ansible's error, and whether the same play can now get further."""
        text = found[1] if (found := _ERROR.search(output)) else output.strip()
        summary = " ".join(re.split(r"\n\n|\nOrigin: ", text)[0].split())
        place = self._origin(text) or asked_at
        if found := _NO_MODULE.search(summary):
            name = found[1]
            absent = [each for each in self._image.requirements if self._is_absent(each)]
            if absent and not collection_of(name):
                message = f"There is no module {name} here. It may come with {', '.join(absent)}."
                remedy = "Run `ansible-galaxy install -r requirements.yml` to find out."
                finding = Finding(place, "warning", "ansible", message, remedy)
            else:
                remedy = "Correct the name, or install the collection that has it."
                finding = Finding(place, "error", "ansible", f"There is no module {name}.", remedy)
            return finding, self._stand_in(name, "module")
        if found := _NO_ROLE.search(summary):
            name = found[1]
            finding = self._absence(f"The role {name}", collection_of(name) or name, place)
            return finding, self._stand_in(name, "role")
        if re.search("vault", summary, re.I) and re.search("decrypt|secret|password", summary):
            message = "This content is encrypted, so it is unchecked."
            remedy = "Set ANSIBLE_VAULT_PASSWORD_FILE to have it checked."
            return Finding(place, "warning", "ansible", message, remedy), False
        if re.search("is undefined|undefined variable|evaluating variable", summary):
            return None, False  # an import by a name that the resource supplies
        if "Syntax Error while loading YAML" in text:
            summary = "YAML parsing failed: " + text.partition("loading YAML.")[2].split("\n")[1]
        # Ansible lists these modules in another order each time.
        summary = summary.partition(", which is only allowed in the following modules")[0]
        message = f"Ansible cannot load this: {' '.join(summary.split()).rstrip('.')}."
        remedy = "Correct it. `ansible-playbook --syntax-check` shows the context."
        return Finding(place, "error", "ansible", message, remedy), False

    def _origin(self, text: str) -> Place | None:
        for found in reversed([*_ORIGIN.finditer(text)]):
            file = Path(found[1] or found[3])
            if file.is_absolute() and not file.is_relative_to(self._scratch):
                return Place(file, int(found[2] or found[4] or 1))
        return None

    def _stand_in(self, name: str, what: str) -> bool:
        """Make an empty module or role, unless it would hide a collection. Say if it is new."""
        collection, folder = collection_of(name), self._stand_ins
        if not _NAME.fullmatch(name) or (collection and not self._is_absent(collection)):
            return False
        if collection:
            folder = folder.joinpath("ansible_collections", *collection.split("."))
            folder /= "plugins/modules" if what == "module" else "roles"
            name = name.removeprefix(f"{collection}.").replace(".", "/")
        file = folder / (f"{name}.py" if what == "module" else f"{name}/tasks/main.yml")
        is_new = not file.exists()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        return is_new

    def _is_absent(self, collection: str) -> bool:
        return collection not in _BUNDLED and collection not in self._installed

    @cached_property
    def _installed(self) -> set[str]:
        listing = self._run("galaxy", "collection", "list", "--format=json").stdout
        by_folder = json.loads(listing) if listing.startswith("{") else {}
        beside = Path().glob("playbooks/collections/ansible_collections/*/*")
        return {
            *(name for collections in by_folder.values() for name in collections),
            *(f"{path.parent.name}.{path.name}" for path in beside),
        }

    def _run(self, tool: str, *arguments: str, **more: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                # Without -P, a file in the project could take the place of a library.
                [sys.executable, "-P", "-m", f"ansible.cli.{tool}", *arguments],
                env=self._environment | more,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise TrimtabError(f"ansible-{tool} did not finish in {_TIMEOUT} s.") from None
