"""Finds where two lives differ, and which of those differences docs/migrating.md gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from benchmarks.life.normalise import Fields, normalised
from benchmarks.life.record import Record, Step
from benchmarks.life.story import Story

_ABSENT = "<absent>"
_DELIBERATE = {
    "* status.trimtab.*": "status.trimtab is added",
    "* status.conditions.Running.observedGeneration": "conditions carry observedGeneration",
    "* status.conditions.Successful.observedGeneration": "conditions carry observedGeneration",
    "* status.conditions.Failure.observedGeneration": "conditions carry observedGeneration",
}


@dataclass(frozen=True)
class Difference:
    step: str
    field: str
    expected: object
    found: object
    excuse: str | None = None

    def __str__(self) -> str:
        texts = repr(self.expected), repr(self.found)
        alike = next((n for n, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0)
        start = max(0, alike - 60)
        expected, found = (("..." if start else "") + text[start : start + 200] for text in texts)
        return f"{self.field}: {expected} -> {found}"


@dataclass(frozen=True)
class _Moment:
    step: Step
    fields: Fields


def between_engines(story: Story, warm: Record, cold: Record) -> list[Difference]:
    """Nothing excuses a difference between the engines."""
    expected, found = _moments(story, warm.life), _moments(story, cold.life)
    return [
        each
        for name in expected
        for each in _compare(story, name, expected[name], found[name], is_reference=False)
    ]


def from_reference(story: Story, reference: Record, ours: Record) -> list[Difference]:
    """After a switch, all must be as the reference's own restart and deletion left it."""
    expected, found = _moments(story, reference.life), _moments(story, ours.life)
    pairs = {name: (expected[name], found[name]) for name in expected}
    if ours.switch:
        inherited = {name: step for name, step in reference.life.items() if name != "delete"}
        switched = _moments(story, inherited | ours.switch)
        pairs["switch"] = expected["restart"], switched["switch"]
        pairs["delete after switch"] = expected["delete"], switched["delete"]
    return [
        each
        for name, pair in pairs.items()
        for each in _compare(story, name, *pair, is_reference=True)
    ]


def _moments(story: Story, steps: Mapping[str, Step]) -> dict[str, _Moment]:
    fields = normalised((step.objects for step in steps.values()), story)
    return {name: _Moment(steps[name], each) for name, each in zip(steps, fields, strict=True)}


def _compare(
    story: Story, name: str, expected: _Moment, found: _Moment, *, is_reference: bool
) -> Iterator[Difference]:
    counts = len(expected.step.runs), len(found.step.runs)
    for field, before, after in _unequal(story, expected, found):
        excuse = None
        if story.periodic and ".ansibleResult." in field:
            excuse = "the period decides which run was the last"
        elif is_reference:
            excuse = _excuse(story, name, field, counts, found.fields)
        yield Difference(name, field, before, after, excuse)


def _unequal(
    story: Story, expected: _Moment, found: _Moment
) -> Iterator[tuple[str, object, object]]:
    steps = expected.step, found.step
    if steps[0].ending != steps[1].ending:
        yield "ending", steps[0].ending, steps[1].ending
    elif steps[0].ending == "settled" and not story.periodic:
        for field, counts in (
            ("runs", [len(step.runs) for step in steps]),
            ("failed runs", [sum(run.result == "failed" for run in step.runs) for step in steps]),
        ):
            if counts[0] != counts[1]:
                yield field, counts[0], counts[1]
    keys = [{_key(field) for field in each.fields} for each in (expected, found)]
    for key in sorted(keys[0] ^ keys[1]):
        yield key, *(("<present>", _ABSENT) if key in keys[0] else (_ABSENT, "<present>"))
    for field in sorted(expected.fields.keys() | found.fields.keys()):
        before, after = (each.fields.get(field, _ABSENT) for each in (expected, found))
        if repr(before) != repr(after) and _key(field) in keys[0] & keys[1]:
            yield field, before, after


def _key(field: str) -> str:
    return field.partition(" ")[0]


def _excuse(story: Story, step: str, field: str, runs: Sequence[int], found: Fields) -> str | None:
    if field == "runs" and runs[0] > runs[1] > 0:
        return "fewer runs: own writes and bookkeeping start none"
    if field == "runs" and step == "ready" and runs[0] == 0 and runs[1] == 1:
        return "a dependent that becomes ready starts a run"
    if ".ansibleResult." in field and step not in ("restart", "switch") and field in found:
        return "ansibleResult counts the tasks of the last run, and there are fewer runs"
    condition, _, leaf = field.rpartition(".")
    is_ours = condition.endswith((".Running", ".Successful", ".Failure"))
    if is_ours and leaf in ("reason", "message") and found.get(f"{condition}.status") == "False":
        return "a condition that is False has words of its own"
    if not is_ours and leaf == "lastTransitionTime" and f"{condition}.type" in found:
        return None if field in found else "a role's own conditions are left as written"
    patterns = _DELIBERATE | story.deliberate
    return next(
        (why for each, why in patterns.items() if fnmatchcase(f"{step}: {field}", each)), None
    )
