"""RBAC's rules, what a right was needed for, and which rule a refusal asks for."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from enum import StrEnum
from itertools import product
from typing import Any, NamedTuple

import yaml

RBAC = "rbac.authorization.k8s.io"

_PLAIN = re.compile(r"[a-z][a-z0-9./-]*[a-z0-9]")
_NO_TEXT_IN_YAML = ("false", "no", "null", "off", "on", "true", "yes")
_DENIAL = re.compile(
    r'User ".*" cannot (?P<verb>\S+) (?:path "(?P<url>[^"]*)"|'
    r'resource "(?P<resource>[^"]*)" in API group "(?P<group>[^"]*)"'
    r'(?: in the namespace "(?P<namespace>[^"]*)")?)'
)
_ESCALATION = "is attempting to grant RBAC permissions not currently held:"
_FIELDS = {
    "APIGroups": "apiGroups",
    "Resources": "resources",
    "ResourceNames": "resourceNames",
    "NonResourceURLs": "nonResourceURLs",
    "Verbs": "verbs",
}
_NOT_HELD = re.compile(rf"({'|'.join(_FIELDS)}):\[([^\]]*)\]")


class Permission(NamedTuple):
    """The least that a rule can grant. It has a `resource` or a `url`."""

    verb: str
    group: str = ""
    resource: str = ""
    name: str = ""
    url: str = ""

    @property
    def subject(self) -> "Permission":
        return self._replace(verb="")

    def covers(self, other: "Permission") -> bool:
        """As the API server decides, both for a request and for the grant of a role."""
        if self.verb not in ("*", other.verb) or bool(self.url) != bool(other.url):
            return False
        if self.url:
            is_prefix = self.url.endswith("*") and other.url.startswith(self.url.rstrip("*"))
            return is_prefix or self.url == other.url
        subresource = other.resource.partition("/")[2]
        return (
            self.group in ("*", other.group)
            and self.resource in ("*", other.resource, f"*/{subresource}")
            and self.name in ("", other.name)
        )

    def rule(self, verbs: list[str]) -> dict[str, list[str]]:
        if self.url:
            return {"nonResourceURLs": [self.url], "verbs": verbs}
        names = {"resourceNames": [self.name]} if self.name else {}
        return {"apiGroups": [self.group], "resources": [self.resource], **names, "verbs": verbs}


class Sort(StrEnum):
    RUNNER = "the runner"
    TASK = "task"
    GRANT = "granted by task"
    """Only those who hold a right may put it in a role, or bind that role."""


class Scope(StrEnum):
    OWN = "in the operator's namespace"
    RESOURCE = "in the resource's namespace"
    OTHER = "in another namespace"
    CLUSTER = "cluster-wide"


class Use(NamedTuple):
    permission: Permission
    sort: Sort
    purpose: str
    """The task's name, or what the runner does."""
    scope: Scope
    namespace: str = ""


def scope_of(namespace: str, resources_namespace: str) -> Scope:
    if not namespace:
        return Scope.CLUSTER
    return Scope.RESOURCE if namespace == resources_namespace else Scope.OTHER


def permissions_in(rule: Mapping[str, Any]) -> Iterator[Permission]:
    def listed(key: str) -> list[str]:
        found = rule.get(key)
        return [str(each or "") for each in found] if isinstance(found, list) else []

    verbs, names = listed("verbs"), listed("resourceNames") or [""]
    for parts in product(verbs, listed("apiGroups"), listed("resources"), names):
        yield Permission(*parts)
    for verb, url in product(verbs, listed("nonResourceURLs")):
        yield Permission(verb, url=url)


def quoted(text: str) -> str:
    """Return JSON that is one line, in YAML too."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def fields_of(rule: Mapping[str, list[str]]) -> list[str]:
    """Spell a rule in YAML, one field to a line."""

    def spelt(word: str) -> str:
        if _PLAIN.fullmatch(word) and word not in _NO_TEXT_IN_YAML:
            return word
        return yaml.safe_dump(word, default_style='"', width=sys.maxsize).strip()

    return [f"{key}: [{', '.join(map(spelt, words))}]" for key, words in rule.items()]


class Lack(NamedTuple):
    rule: str
    """In YAML, on one line."""
    namespace: str

    @classmethod
    def of(cls, rule: Mapping[str, list[str]], namespace: str) -> "Lack":
        return cls(f"{{{', '.join(fields_of(rule))}}}", namespace)

    def __str__(self) -> str:
        where = f"in the namespace {self.namespace}" if self.namespace else "cluster-wide"
        return f"The operator lacks this RBAC rule {where}: {self.rule}"


def lacks_in(message: str, namespace: str = "") -> list[Lack]:
    """Read the message of a 403. One from a quota, a policy or a webhook names no rule."""
    if _ESCALATION in message:
        rules = (
            {
                _FIELDS[key]: re.findall(r'"([^"]*)"', words)
                for key, words in _NOT_HELD.findall(line)
            }
            for line in message.partition(_ESCALATION)[2].splitlines()
        )
        return [Lack.of(rule, namespace) for rule in rules if rule]
    if not (found := _DENIAL.search(message)):
        return []
    parts = found.groupdict("")
    subject = Permission("", parts["group"], parts["resource"], url=parts["url"])
    return [Lack.of(subject.rule([parts["verb"]]), parts["namespace"])]
