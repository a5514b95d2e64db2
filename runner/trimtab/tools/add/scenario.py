"""Gives a new kind its part of the Molecule scenario."""

from collections.abc import Iterator
from pathlib import Path

from trimtab.tools.check.documents import items, mappings
from trimtab.tools.check.findings import Finding, Place
from trimtab.tools.editing.changes import Changes
from trimtab.tools.editing.documents import editing
from trimtab.tools.scaffold.names import Names
from trimtab.tools.scaffold.project import fill

_SCENARIO = Path("molecule/default")
_VERIFY, _CONVERGE = _SCENARIO / "verify.yml", _SCENARIO / "converge.yml"


def add_test(changes: Changes, names: Names, sample: Path, *, is_new: bool) -> Iterator[Finding]:
    is_ours = (_SCENARIO / "operator.sh").is_file() and _CONVERGE.is_file()
    verify = changes.text_of(_VERIFY) if _VERIFY.is_file() else ""
    if not verify or not (is_ours or sample.parent.name == "samples"):
        problem = f"{names.kind} has no test, since there is no Molecule scenario of a known shape."
        yield Finding(Place(sample), "warning", "add", problem, "Have your tests create this.")
        return
    stem = sample.stem.removeprefix("sample-") if is_ours else names.role
    tasks = Path("tasks", f"{stem}_test.yml")
    template = "parts/test.yml" if is_ours else "parts/operator_sdk_test.yml"
    changes.create(_SCENARIO / tasks, fill(template, names, sample=sample.name, is_new=is_new))
    if is_ours:
        options = {"src": f"{{{{ project }}}}/{sample}", "namespace": "default"}
        task: dict[str, object] = {"trimtab.k8s.resources": options | {"force_conflicts": True}}
        _append(changes, _CONVERGE, {"name": f"Create the sample {names.kind}", **task})
    if "tasks/*_test.yml" not in verify:
        task = {"name": f"Try the sample {names.kind}", "ansible.builtin.import_tasks": str(tasks)}
        _append(changes, _VERIFY, task)


def _append(changes: Changes, playbook: Path, task: dict[str, object]) -> None:
    """A block that has a rescue shows the operator's log on a failure, so a test goes there."""
    with editing(changes, playbook) as contents:
        play = next((p for each in contents for p in mappings(each) if "hosts" in p), None)
        if play is None:
            contents[:1] = [
                [*items(contents[0] if contents else None), play := {"hosts": "localhost"}]
            ]
        guarded = (each for each in mappings(play, "tasks") if each.get("rescue"))
        holder, key = next(((each, "block") for each in guarded), (play, "tasks"))
        holder[key] = [*items(holder, key), task]
