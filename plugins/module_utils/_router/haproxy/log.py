# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds a failed reload in the router's log, and the setting that HAProxy's alert is about."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._rules.objects import Object
from ..model import Complaint, environment

_RELOADED = re.compile(r"\brouter reloaded\b", re.IGNORECASE)
_FAILED = re.compile("error (reloading router|executing template|writing certificates)")
_EXITED = re.compile(r"^(Error|error): |^F\d{4} ")
_SAYS_NOTHING = re.compile(r"Fatal errors found|Error\(s\) found|no server available")
_ROUTE = re.compile(r"\bbe_(?:http|edge_http|secure|tcp):([-a-z0-9]+):([-.a-z0-9]*[a-z0-9])")
_DEFAULT_CERTIFICATE = re.compile(
    r"(unable to load \w+ certificate|private key and certificate).*/default\.pem"
    "|failed to write default cert"
)
# What an alert may be about. Only a variable that is set can be the cause.
_VARIABLES = {
    "SSL cipher list|'ssl-default-bind-ciphers'": ["ROUTER_CIPHERS"],
    r"TLS 1\.3 cipher suites|'ssl-default-bind-ciphersuites'": ["ROUTER_CIPHERSUITES"],
    "SSL curves list|'ssl-default-bind-curves'": ["ROUTER_CURVES"],
    "all SSL/TLS versions are disabled": ["SSL_MIN_VERSION", "SSL_MAX_VERSION"],
    "'nbthread'": ["ROUTER_THREADS"],
    r"'tune\.bufsize'": ["ROUTER_BUF_SIZE"],
    "failed to parse log-format :": ["ROUTER_SYSLOG_FORMAT"],
    "unable to load default destination CA": ["DEFAULT_DESTINATION_CA_PATH"],
    "invalid canonical hostname": ["ROUTER_CANONICAL_HOSTNAME"],
}


def complaint(log: str, container: Object) -> Complaint | None:
    lines = log.splitlines()
    lines = lines[_last(_RELOADED, lines) + 1 :]
    if (failed := _last(_FAILED, lines)) >= 0:
        # The controller quotes HAProxy after its own line. A sidecar's words come before it.
        alerts = _alerts(lines[failed:]) or _alerts(lines)[-1:] or [lines[failed]]
    elif (exited := _last(_EXITED, lines)) >= 0:
        alerts = [lines[exited]]
    else:
        return None
    explained = (Complaint(line, _setting(line, container)) for line in alerts)
    return next((each for each in explained if each.setting), Complaint(alerts[0]))


def _last(pattern: re.Pattern[str], lines: Sequence[str]) -> int:
    return max((index for index, line in enumerate(lines) if pattern.search(line)), default=-1)


def _alerts(lines: Sequence[str]) -> list[str]:
    # Some releases log all of HAProxy's output as one quoted line.
    parts = (part for line in lines for part in line.split("\\n"))
    return [part for part in parts if "[ALERT]" in part and not _SAYS_NOTHING.search(part)]


def _setting(line: str, container: Object) -> str:
    env = environment(container)
    for pattern, names in _VARIABLES.items():
        if re.search(pattern, line):
            return " and ".join(name for name in names if name in env)
    if route := _ROUTE.search(line):
        return f"the Route {route[1]}/{route[2]}"
    if _DEFAULT_CERTIFICATE.search(line):
        return "certificate"
    if flag := re.search(r'unknown flag: (--\S+)|for "(--\S+)" flag', line):
        return f"the argument {flag[1] or flag[2]}"
    # HAProxy quotes the word that it cannot read, after the place where that stands.
    words = set(re.findall(r"(?<!section )(?<!Proxy )(?<!backend )'([^' ]+)'", line))
    named = [name for name, value in env.items() if value in words]
    return named[0] if len(named) == 1 and not named[0].startswith("ROUTER_SERVICE_") else ""
