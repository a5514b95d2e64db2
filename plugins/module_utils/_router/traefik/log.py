# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds an error of Traefik's own configuration in its log. One about an Ingress is not that."""

from __future__ import annotations

import re

from ..._rules.objects import Object
from ..model import Complaint
from .arguments import flags

_IS_ERROR = re.compile(r'^\S+ (\x1b\[\d+m)?(ERR|FTL)\b|^\{.*"level":"(error|fatal)"')
_AT_START = re.compile(
    "Command error|Cannot start the provider|Error while initializing provider|invalid log level"
    "|Plugins are disabled|ACME resolve is skipped|for the first time"
)
_AT_A_RELOAD = re.compile(
    "Error while creating certificate store|Error during the build of the default TLS"
    "|Error occurred during watcher callback"
)


def complaint(log: str, container: Object) -> Complaint | None:
    errors = [line for line in log.splitlines() if _IS_ERROR.search(line)]
    for pattern in (_AT_START, _AT_A_RELOAD):
        if line := next(filter(pattern.search, errors), None):
            return Complaint(line, _setting(line, container), pattern is _AT_A_RELOAD)
    return None


def _setting(line: str, container: Object) -> str:
    if "certificate store" in line:
        return "certificate"
    given = flags(container)
    if "invalid log level" in line:
        named = ["--log.level"]
    elif lone := re.search(r'flag needs an argument: (-[^"\s]+)|bad flag syntax: ([^"\s]+)', line):
        named = [lone[1] or lone[2]]
    elif node := re.search(r'field not found, node: ([^"\s]+)', line):
        named = [name for name in given if node[1].lower() in name.lstrip("-").split(".")]
    elif option := re.search(r"(\w+) cannot be a standalone element", line):
        named = [name for name in given if name.endswith(option[1].lower())]
    else:
        words = re.findall(r'\\"(.*?)\\"', line) + re.findall(r"unable to read \w+ (\S+):", line)
        named = [name for name, value in given.items() if value in words]
    return f"the argument {named[0]}" if len(named) == 1 else ""
