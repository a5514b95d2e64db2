"""The names that a user chooses for a new operator, held to the API server's rules."""

import re
from dataclasses import dataclass
from typing import Self

from trimtab.errors import TrimtabError

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_WORD = rf"(?=[a-z]){_LABEL}"
_LONGEST_LABEL = 63
_LONGEST_NAME = 253
_RESERVED_DOMAINS = (".k8s.io", ".kubernetes.io")


@dataclass(frozen=True)
class Names:
    kind: str
    group: str
    version: str
    plural: str
    name: str
    """Of the operator: its Deployment, service account, RBAC objects and Lease."""
    role: str

    @classmethod
    def choose(
        cls, kind: str, group: str, version: str, plural: str = "", name: str = "", role: str = ""
    ) -> Self:
        """Fill in what was left out, or raise one error that lists every bad name."""
        kind, group, version, plural, name = map(str.strip, (kind, group, version, plural, name))
        operator = name or f"{kind.lower()}-operator"
        names = cls(kind, group, version, plural or plural_of(kind), operator, role or kind.lower())
        problems = {
            "kind": _misfit(
                kind,
                r"[A-Z][A-Za-z0-9]*",
                _LONGEST_LABEL - len("List"),
                "a capital, then letters and digits, such as HTTPProxy",
            ),
            "group": _group_misfit(group, _LONGEST_NAME - len(names.plural) - 1),
            "version": _misfit(
                version, r"v[0-9]+(?:(?:alpha|beta)[0-9]+)?", _LONGEST_LABEL, "v1 or v1alpha1"
            ),
        }
        if role:
            shape = "the name of a folder in roles/, in lower case, such as web_proxy"
            problems["role"] = _misfit(role, r"[a-z][a-z0-9_]*", _LONGEST_LABEL, shape)
        # What derives from a bad kind is bad too, and would only distract.
        if plural or not problems["kind"]:
            problems["plural"] = _word_misfit(names.plural, _LONGEST_LABEL, "proxies")
        if name or not problems["kind"]:
            longest = _LONGEST_LABEL - len("-system")
            problems["name"] = _word_misfit(names.name, longest, "proxy-operator")
            if names.namespace.startswith("kube-"):
                problems["name"] = f"the namespace {names.namespace} is reserved. Give another name"
        if found := [f"--{option}: {problem}." for option, problem in problems.items() if problem]:
            raise TrimtabError("\n".join(found))
        return names

    @property
    def has_own_plural(self) -> bool:
        return self.plural != plural_of(self.kind)

    @property
    def namespace(self) -> str:
        return f"{self.name}-system"


def plural_of(kind: str) -> str:
    word = kind.lower()
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return f"{word}es"
    return f"{word[:-1]}ies" if re.search(r"[^aeiou]y$", word) else f"{word}s"


def _group_misfit(group: str, longest: int) -> str:
    if f".{group}".endswith(_RESERVED_DOMAINS):
        return f"{group} belongs to Kubernetes. Use a domain of your own"
    shape = "a domain in lower case, with a dot and no version, such as apps.example.com"
    return _misfit(group, rf"{_LABEL}(?:\.{_LABEL})+", longest, shape)


def _word_misfit(text: str, longest: int, example: str) -> str:
    shape = f"lower-case letters, digits and dashes, starting with a letter, such as {example}"
    return _misfit(text, _WORD, longest, shape)


def _misfit(text: str, pattern: str, longest: int, shape: str) -> str:
    if len(text) > longest:
        return f"{text!r} is too long. Give one of at most {longest} characters"
    return "" if re.fullmatch(pattern, text) else f"{text!r} is not valid. Write {shape}"
