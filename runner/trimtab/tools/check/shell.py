"""Finds the commands in a shell script, without running or expanding anything."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""
    \#[^\n]* | \\\n | \d*<<-?\s*["']?(?P<end>[A-Za-z_]\w*)(?s:.*?)\n\s*(?P=end)$
    | (?P<redirection> \d*[<>]+&? | &>+ )
    | (?P<operator> && | \|\| | ;; | [;&|()\n] )
    | (?P<word> (?: '[^']*' | "(?:\\[\s\S]|[^"\\])*" | \\. | `[^`]*` | \$\{[^}]*\}
                  | [$=]\( (?:[^()] | \([^()]*\))* \) | [^\s;&|()<>'"\\] )+ )
    """,
    re.VERBOSE | re.MULTILINE,
)
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_ASSIGNMENT = re.compile(r"\w+\+?=")
_LEAD_INS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{", "time", "exec", "env"}


@dataclass(frozen=True)
class Command:
    words: list[str]
    may_fail: bool = False
    """Whether `||` follows it."""


def commands(script: str) -> Iterator[Command]:
    """Yield simple commands in the order that they start. A function's name is an argument."""
    words: list[str] = []
    is_target = in_pattern = in_test = False
    for token in _TOKEN.finditer(script):
        word, operator = token["word"], token["operator"]
        if in_pattern:
            in_pattern = operator != ")" and word != "esac"
        elif in_test:
            in_test = word != "]]"
        elif token["redirection"]:
            is_target = True
        elif word:
            if not word.startswith("'"):
                for inner in _SUBSTITUTION.findall(word):
                    yield from commands("".join(inner))
            is_prefix = not words and (word in _LEAD_INS or _ASSIGNMENT.match(word))
            if not (is_target or is_prefix):
                words.append(_unquoted(word))
            is_target, in_test = False, word == "[["
            if words[:1] == ["case"] and word == "in":
                words, in_pattern = [], True
        elif operator:
            if words:
                words = ["function", *words] if operator == "(" else words
                yield Command(words, may_fail=operator == "||")
            words, in_pattern = [], operator == ";;"
    if words:
        yield Command(words)


def _unquoted(word: str) -> str:
    return word[1:-1] if word[0] in "'\"" and word[0] == word[-1] else word
