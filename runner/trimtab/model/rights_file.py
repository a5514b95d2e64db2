"""The ClusterRole that `--record-rights` keeps. Its comments are the record, and are read back.

A rule with its comments is ours to write anew only if we would have written exactly that. All else
is somebody's edit, and stays as it is. The text depends on what was used, and not on the order.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import yaml

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.model.rights import Permission, Scope, Sort, Use, fields_of, permissions_in, quoted

OWN_RULES = "trimtab/own-namespace-rules"
MORE = "..."
BY_HAND = "for a rule added by hand"

_MOST_PURPOSES, _MOST_NAMESPACES = 5, 10
_NEW = f"""\
# The rights that this operator has used, as `trimtab run --record-rights` has seen them.
# This covers only the branches that ran: a task that was skipped, or had nothing to change, may
# need more. Further runs add to the file, and keep what you edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: recorded-rights
  annotations:
    # Those of the rules that a Role in the operator's namespace can hold instead.
    {OWN_RULES}: '[]'
rules:
"""
_OWN_RULES_LINE = re.compile(rf"(?m)^( +{OWN_RULES}: ).*$")
_COMMENT = re.compile(
    rf'  # (?P<verbs>.+?): (?:{Sort.RUNNER}, (?P<purpose>[^"]+)|(?P<sort>{Sort.TASK}|{Sort.GRANT}) '
    rf'(?P<task>".*")), (?P<scope>{"|".join(Scope)})(?: \((?P<namespaces>[^()]+)\))?'
)
_WORD = re.compile(r"[\w*.-]+", re.ASCII)
_USUAL_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete")


class UnfitError(ValueError):
    """The text is no record, or could not be added to without harm."""


@dataclass(frozen=True)
class _Block:
    text: str
    rule: dict[str, Any]

    @property
    def uses(self) -> set[Use]:
        told = defaultdict(list)
        for verb, *rest in (each for line in self.text.split("\n") for each in _read(line)):
            told[verb].append(rest)
        unexplained = [(Sort.RUNNER, BY_HAND, Scope.RESOURCE, "")]
        return {
            Use(each, *rest)
            for each in permissions_in(self.rule)
            for rest in told.get(each.verb, unexplained)
        }

    @property
    def is_ours(self) -> bool:
        uses = self.uses
        return all(each.purpose != BY_HAND for each in uses) and list(_blocks(uses)) == [self]


@dataclass(frozen=True)
class RightsFile:
    head: str = _NEW
    blocks: tuple[_Block, ...] = ()
    tail: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not text.strip():
            return cls()
        text = text.replace("\r\n", "\n").rstrip("\n") + "\n"
        content, node = _load(text)
        rules = dig(content, "rules") or []
        if dig(content, "kind") != "ClusterRole" or not isinstance(rules, list):
            raise UnfitError("it is not one ClusterRole")
        if not all(isinstance(rule, dict) for rule in rules):
            raise UnfitError("one of its rules is no mapping")
        key, listed = next(((k, v) for k, v in node.value if k.value == "rules"), (None, None))
        if not (key and listed):
            raise UnfitError("it has no rules")
        lines = [f"{line}\n" for line in text.split("\n")[:-1]]
        # A rule's text runs from the end of the rule before it, so it takes its comments along.
        items = listed.value if rules else ()
        ends = [key.start_mark.line + 1, *(_last_line(item) + 1 for item in items)]
        blocks = (
            _Block("".join(lines[start:end]), rule)
            for start, end, rule in zip(ends, ends[1:], rules, strict=False)
        )
        return cls("".join(lines[: ends[0]]), tuple(blocks), "".join(lines[ends[-1] :]))

    @property
    def uses(self) -> set[Use]:
        return {use for block in self.blocks for use in block.uses}

    def text_with(self, uses: Iterable[Use]) -> str:
        if not _OWN_RULES_LINE.search(self.head):
            raise UnfitError(f"it lacks the annotation {OWN_RULES}, so it is not a record")
        ours = [block for block in self.blocks if block.is_ours]
        edited = [block for block in self.blocks if block not in ours]
        listed = {(u.permission, u.scope == Scope.OWN) for block in edited for u in block.uses}
        wanted = {
            use
            for use in (*uses, *(use for block in ours for use in block.uses))
            if listed.isdisjoint(
                {(use.permission, False), (use.permission, use.scope == Scope.OWN)}
            )
        }
        blocks = [*_blocks(trimmed(wanted)), *edited]
        own = [b.rule for b in blocks if b.uses and all(u.scope == Scope.OWN for u in b.uses)]
        value = json.dumps(own, default=str).replace("'", "''")
        head = _OWN_RULES_LINE.sub(lambda found: f"{found[1]}'{value}'", self.head)
        text = head + "".join(block.text for block in blocks) + self.tail
        try:
            is_sound = _load(text)[0]["rules"] == ([block.rule for block in blocks] or None)
        except UnfitError:
            is_sound = False
        if not is_sound:
            raise UnfitError("its layout has changed. Start each rule on a line with '  - '")
        return text


def trimmed(uses: Iterable[Use]) -> set[Use]:
    """Keep the first purposes and namespaces by the alphabet, which no order of runs can change."""
    found: dict[Any, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for permission, sort, purpose, scope, namespace in uses:
        found[permission, sort, scope][purpose].add(namespace)
    return {
        Use(permission, sort, purpose, scope, namespace)
        for (permission, sort, scope), purposes in found.items()
        for purpose in sorted(purposes)[:_MOST_PURPOSES]
        for namespace in _few(purposes[purpose]) or [""]
    }


def _few(namespaces: set[str]) -> list[str]:
    named = sorted(each for each in namespaces - {MORE} if _WORD.fullmatch(each))
    is_cut = MORE in namespaces or len(named) > _MOST_NAMESPACES
    return named[:_MOST_NAMESPACES] + [MORE] * is_cut


def _load(text: str) -> tuple[Any, Any]:
    try:
        return yaml.safe_load(text), yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UnfitError(f"it is not one document of valid YAML{where}") from None


def _last_line(node: Any) -> int:
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.line)


def _blocks(uses: set[Use]) -> Iterator[_Block]:
    wide = {use.permission for use in uses if use.scope != Scope.OWN}
    by_rule: dict[tuple[bool, bool, Permission], list[Use]] = defaultdict(list)
    for use in uses:
        each = use.permission
        by_rule[each not in wide, bool(each.url), each.subject].append(use)
    for (_, _, subject), these in sorted(by_rule.items()):
        rule = subject.rule(in_order(use.permission.verb for use in these))
        first, *others = fields_of(rule)
        lines = [*_comments(these), f"  - {first}", *(f"    {line}" for line in others)]
        yield _Block("".join(f"{line}\n" for line in lines), rule)


def in_order(verbs: Iterable[str]) -> list[str]:
    rank = {verb: index for index, verb in enumerate(_USUAL_VERBS)}
    return sorted(set(verbs), key=lambda verb: (rank.get(verb, len(rank)), verb))


def _comments(uses: list[Use]) -> Iterator[str]:
    by_line: dict[tuple[Sort, str, Scope], list[Use]] = defaultdict(list)
    for use in uses:
        by_line[use.sort, use.purpose, use.scope].append(use)
    for (sort, purpose, scope), these in sorted(by_line.items()):
        verbs = in_order(use.permission.verb for use in these)
        spelt = ", ".join(verb if _WORD.fullmatch(verb) else quoted(verb) for verb in verbs)
        who = f"{sort}, {purpose}" if sort == Sort.RUNNER else f"{sort} {quoted(purpose)}"
        namespaces = ", ".join(_few({use.namespace for use in these}))
        yield f"  # {spelt}: {who}, {scope}" + (f" ({namespaces})" if namespaces else "")


def _read(line: str) -> Iterator[tuple[Any, ...]]:
    """Yield each verb that a comment of ours names, with the other fields of its `Use`."""
    if not (found := _COMMENT.fullmatch(line)):
        return
    try:
        purpose = found["purpose"] or json.loads(found["task"])
    except ValueError:
        return
    for verb in found["verbs"].split(", "):
        for namespace in (found["namespaces"] or "").split(", "):
            sort = Sort(found["sort"] or Sort.RUNNER)
            yield verb, sort, purpose, Scope(found["scope"]), namespace
