# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Wait for objects to become ready, or to go, and stop as soon as waiting is pointless."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from .._kube.client import Client
from .._kube.mirror import Mirror
from .._rules.conditions import condition
from .._rules.errors import Error, RolloutError
from .._rules.objects import Object, Ref, dig
from .diagnosis import Finding, from_readiness, render, warnings
from .evidence import Examination, events_of, just_started
from .judge import Judge
from .state import READY, Patience, Readiness
from .verdicts import runs_unprobed

GRACE_SECONDS = 30

_TICK_SECONDS = 0.5
_EXAMINATION_SECONDS = 2
# Without a readiness probe, a container that is about to crash counts as ready while it runs.
_STEADY_SECONDS = 3
_STEADY_SECONDS_AFTER_CRASH = 10
_MOST_SHOWN = 10


class Deadline:
    """A timeout that several waits share."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def passed(self) -> bool:
        return not self.left()


@dataclass
class Progress:
    """What has been seen of one object that is being waited for. Times are monotonic."""

    state: Readiness
    since: float
    has_crashed: bool = False
    findings: list[Finding] = field(default_factory=list)
    first_seen: dict[tuple[str | None, ...], float] = field(default_factory=dict)

    def observe(self, state: Readiness, now: float) -> None:
        if _gist(state) != _gist(self.state):
            self.since = now
        self.state = state

    def note(self, findings: list[Finding], now: float) -> None:
        self.findings = findings
        self.has_crashed |= any(finding.exit_code is not None for finding in findings)
        self.first_seen = {each.key: self.first_seen.get(each.key, now) for each in findings}

    def is_steady(self, obj: Object | None, now: float) -> bool:
        needed = _STEADY_SECONDS_AFTER_CRASH if self.has_crashed else _STEADY_SECONDS
        return self.state.ready and (not runs_unprobed(obj) or now - self.since >= needed)

    def is_given_up(self, obj: Object | None, now: float, grace: float) -> bool:
        """Say whether an unverified object has had its time. An old one has had it already."""
        if not (self.state.unverified and obj):
            return False
        age = time.time() - datetime.fromisoformat(obj["metadata"]["creationTimestamp"]).timestamp()
        return self.state.patience.is_spent(max(age, now - self.since), grace)

    def doom(self, now: float, grace: float) -> Finding | None:
        """Return the finding that has outlasted its patience, if there is one."""
        if self.state.passes:
            return None
        for finding in self.findings:
            if finding.patience.is_spent(now - self.first_seen[finding.key], grace):
                return finding
        return self.best_guess() if self.state.patience.is_spent(now - self.since, grace) else None

    def best_guess(self) -> Finding:
        if not self.findings:
            return from_readiness(self.state)
        finding = min(self.findings, key=lambda f: (f.patience.value, f.cause == "not_ready"))
        return replace(finding, message=f"{self.state.message}; {finding.message}")


def _gist(state: Readiness) -> tuple[object, ...]:
    return state.ready, state.unverified, state.reason, state.patience


def wait_until_ready(
    judge: Judge,
    refs: Sequence[Ref],
    deadline: Deadline,
    grace: float,
    unverified: dict[Ref, Readiness],
    examine: Examination,
) -> None:
    """Return once each object is ready or unverified, and bring `unverified` up to date.

    Raise RolloutError if one is doomed or time is up. Its `details["diagnoses"]` is as the module
    `rollout` documents it. `grace` is how long trouble that may pass is tolerated.
    """
    client = judge.client
    objects = client.get_many(refs)
    states = {ref: judge(ref, obj) for ref, obj in objects.items()}
    now = time.monotonic()
    pending = {ref: Progress(state, now) for ref, state in states.items() if not state.ready}
    for ref, obj in objects.items():
        is_unproven = ref not in pending and runs_unprobed(obj)
        if obj and is_unproven and (restarts := just_started(client, obj)):
            pending[ref] = Progress(states[ref], now, has_crashed=any(restarts))
    try:
        if not all(each.is_given_up(objects[ref], now, grace) for ref, each in pending.items()):
            with Mirror(client, {ref: objects[ref] for ref in pending}) as mirror:
                _follow(client, mirror, pending, judge, deadline, grace, examine)
    finally:
        for ref in refs:
            unverified.pop(ref, None)
        unverified |= {ref: each.state for ref, each in pending.items() if each.state.unverified}


def wait_until_gone(client: Client, objects: Sequence[Object], deadline: Deadline) -> None:
    """Return once the objects no longer exist. Raise RolloutError if time is up."""
    uids = {Ref.of(obj): obj["metadata"]["uid"] for obj in objects}
    with Mirror(client, {ref: obj for ref, obj in client.get_many(uids).items() if obj}) as mirror:
        while left := {
            ref: obj
            for ref, obj in mirror.objects.items()
            if obj and obj["metadata"]["uid"] == uids[ref]
        }:
            if deadline.passed():
                diagnoses = [_held_back(obj).as_result(ref) for ref, obj in left.items()]
                raise _failure(f"Deletion did not finish within {deadline.seconds:g} s.", diagnoses)
            mirror.wait_for_change(min(_TICK_SECONDS, deadline.left()))


def _follow(
    client: Client,
    mirror: Mirror,
    pending: dict[Ref, Progress],
    judge: Judge,
    deadline: Deadline,
    grace: float,
    examine: Examination,
) -> None:
    next_examination = time.monotonic() + _TICK_SECONDS
    while True:
        now, out_of_time, objects = time.monotonic(), deadline.passed(), dict(mirror.objects)
        for ref, progress in pending.items():
            # A Job may be deleted the moment that it completes.
            last = mirror.last_seen.get(ref) if ref.group_kind == ("batch", "Job") else None
            is_done = last and condition(last, "Complete").get("status") == "True"
            progress.observe(READY if is_done else judge(ref, objects[ref]), now)
        unready = {ref: each for ref, each in pending.items() if not each.state.passes}
        is_settled = all(
            each.is_steady(objects[ref], now) or each.is_given_up(objects[ref], now, grace)
            for ref, each in pending.items()
        )
        if is_settled or (out_of_time and not unready):
            return
        # A verdict rests on fresh evidence.
        is_ending = out_of_time or any(each.doom(now, grace) for each in unready.values())
        if is_ending or now >= next_examination:
            for ref, progress in unready.items():
                obj = objects[ref]
                progress.note(examine(client, obj) if obj else [], now)
            # With many workloads, rest for longer than the examination took.
            next_examination = now + max(_EXAMINATION_SECONDS, 3 * (time.monotonic() - now))
        findings = {ref: doom for ref, p in unready.items() if (doom := p.doom(now, grace))}
        if findings or out_of_time:
            title = "" if findings else f"Timed out after {deadline.seconds:g} s."
            if mirror.error and not findings:
                title += f" The state shown may be old: {mirror.error}"
            findings = findings or {ref: each.best_guess() for ref, each in unready.items()}
            raise _failure(title, [_told(client, r, objects[r], f) for r, f in findings.items()])
        mirror.wait_for_change(min(_TICK_SECONDS, deadline.left()))


def _told(client: Client, ref: Ref, obj: Object | None, finding: Finding) -> Object:
    if obj and not finding.events:
        finding = replace(finding, events=warnings(events_of(client, obj)))
    return finding.as_result(ref)


def _held_back(obj: Object) -> Finding:
    finalizers = ", ".join(dig(obj, "metadata", "finalizers", default=()))
    content = condition(obj, "NamespaceFinalizersRemaining")
    message = f"its deletion waits for the finalizers {finalizers}"
    if not finalizers:
        held = content.get("status") == "True"
        message = content["message"] if held else "its deletion is under way"
    remedy = "Check the controller that should clear it, then run this again or raise the timeout."
    return Finding("not_deleted", "Terminating", message, remedy, Patience.NONE)


def _failure(title: str, diagnoses: list[Object]) -> Error:
    parts = [title, *map(render, diagnoses[:_MOST_SHOWN])]
    if len(diagnoses) > _MOST_SHOWN:
        parts.append(f"And {len(diagnoses) - _MOST_SHOWN} more objects.")
    return RolloutError("\n".join(filter(None, parts)), diagnoses=diagnoses)
