"""Prints the differences of each operator's lives, and a table of them all."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from benchmarks.life import differences
from benchmarks.life.record import REFERENCE, Record, Step
from benchmarks.life.story import Story

_STEPS = ("create", "ready", "edit", "drift", "restart", "switch", "delete")
_MARKS = {"settled": "", "failing": " failing", "unsettled": " unsettled"}
_AGREE = "agree"


def show(lives: Mapping[str, tuple[Story, dict[str, Record]]], engines: Sequence[str]) -> bool:
    """Return whether every life is whole, has settled, and differs only on purpose."""
    subjects = (REFERENCE, *engines)
    verdicts = {name: _judge(name, *life, subjects) for name, life in lives.items()}
    print(f"\nRuns under {' / '.join(subjects)}\n")
    print("| Operator |", *(f"{step} |" for step in _STEPS), "Result |")
    print("|---" * (len(_STEPS) + 2) + "|")
    for name, (_, records) in lives.items():
        steps = [records[s].switch | records[s].life if s in records else {} for s in subjects]
        cells = (" / ".join(_cell(each.get(step)) for each in steps) for step in _STEPS)
        print(f"| {name} |", *(f"{cell} |" for cell in cells), f"{verdicts[name]} |")
    return all(verdict == _AGREE for verdict in verdicts.values())


def _cell(step: Step | None) -> str:
    return f"{len(step.runs)}{_MARKS[step.ending]}" if step else "-"


def _judge(name: str, story: Story, records: Mapping[str, Record], subjects: Sequence[str]) -> str:
    print(f"\n{name}")
    faults = [f"no life of {subject}" for subject in subjects if subject not in records]
    pairs = {}
    for subject, record in records.items():
        print(f"  {subject}: {record.versions}")
        endings = {step.ending for step in (*record.life.values(), *record.switch.values())}
        faults += [f"{subject} is {ending}" for ending in sorted(endings - {"settled"})]
        if subject != REFERENCE and not record.switch:
            faults.append(f"no switch to {subject}")
        if subject != REFERENCE and REFERENCE in records:
            pairs[REFERENCE, subject] = differences.from_reference(
                story, records[REFERENCE], record
            )
    if "warm" in records and "cold" in records:
        pairs["warm", "cold"] = differences.between_engines(story, records["warm"], records["cold"])
    excuses = {each.excuse for found in pairs.values() for each in found if each.excuse}
    for excuse in sorted(excuses):
        print(f"  deliberate: {excuse}")
    for (expected, subject), found in pairs.items():
        steps_of = defaultdict(list)
        for each in found:
            if not each.excuse:
                steps_of[str(each)].append(each.step)
        for text, steps in steps_of.items():
            print(f"  {expected} -> {subject} ({', '.join(steps)}) {text}")
        if steps_of:
            faults.append(f"{subject} differs from {expected} ({len(steps_of)})")
    return "; ".join(faults) or _AGREE
