# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which of the pod's two processes, the controller and HAProxy, binds which port.

The environment and the image's release decide. HAProxy sets SO_REUSEPORT, so two of its listeners
on one port both start, and split the traffic without an error: only this analysis can tell.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..._rules.errors import InputError
from ..._rules.objects import Object
from ..model import environment
from ..ports import Listener, port_number
from .releases import Feature, has

HAPROXY = "HAProxy"
CONTROLLER = "the controller"
FALLBACK_STATS_PORT = 1936


def listeners(container: Object) -> list[Listener]:
    """Return what a router's container binds: HTTP, HTTPS and stats first, in that order."""
    env = environment(container)

    def haproxy(purpose: str, variable: str, default: int) -> Listener:
        return Listener(
            port_number(variable, env.get(variable, default)), HAPROXY, purpose, variable
        )

    found = [
        haproxy("HTTP", "ROUTER_SERVICE_HTTP_PORT", 80),
        haproxy("HTTPS", "ROUTER_SERVICE_HTTPS_PORT", 443),
        _stats_listener(env),
    ]
    if not has(str(container.get("image")), Feature.UNIX_SOCKETS):
        found += [
            haproxy("internal TLS without SNI", "ROUTER_SERVICE_NO_SNI_PORT", 10443),
            haproxy("internal TLS with SNI", "ROUTER_SERVICE_SNI_PORT", 10444),
        ]
    return found


def _stats_listener(env: Mapping[str, str]) -> Listener:
    # The two variables describe one listener, so it is normal for them to be equal.
    variable = "ROUTER_LISTEN_ADDR" if "ROUTER_LISTEN_ADDR" in env else "STATS_PORT"
    value = env.get(variable, "0")
    if variable == "ROUTER_LISTEN_ADDR" and ":" not in value:
        raise InputError(f"{variable}: {value!r} is not an address and a port, like 0.0.0.0:1936")
    if (number := value.rpartition(":")[2]) == "0":
        return Listener(FALLBACK_STATS_PORT, HAPROXY, "stats", "a stats port of 0")
    port, metrics = port_number(variable, number), env.get("ROUTER_METRICS_TYPE")
    if metrics == "haproxy":
        return Listener(port, CONTROLLER, "metrics and health", variable)
    if metrics:
        raise InputError(f"ROUTER_METRICS_TYPE: {metrics!r} stops the router; use haproxy or ''")
    return Listener(port, HAPROXY, "stats", variable)
