# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Traefik's flags: those that it is given, and what can be read back from them after edits.

Traefik reads a file, or flags, or TRAEFIK_ variables, and only the first of these that it finds.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._rules.errors import InputError, refuse
from ..._rules.objects import Object
from ..._rules.times import parse_duration
from ..model import HOME, Router
from ..ports import Listener, port_number, traffic_ports

WEB, WEBSECURE, STATS = "web", "websecure", "traefik"
INGRESS, GATEWAY = "--providers.kubernetesingress", "--providers.kubernetesgateway"
FOLDER = "/etc/traefik/dynamic"
STOP_DELAY = 15
"""Seconds for which a stopping pod still accepts requests, until load balancers have noticed."""
_PURPOSES = {WEB: "HTTP", WEBSECURE: "HTTPS", STATS: "metrics and health"}
_FLAG = re.compile(r"(--[^=\s]+)(?:=(.*))?", re.DOTALL)
_DURATION = re.compile(r"--.*\.(\w*timeout|\w*throttleduration|keepalivemaxtime)")


def is_before(image: str, version: tuple[int, int]) -> bool:
    """Go by the image's tag. One that names no release counts as current."""
    match = re.search(r":v?([1-3])\.(\d+)[^/:]*$", image.partition("@")[0])
    return match is not None and (int(match[1]), int(match[2])) < version


def generate(router: Router) -> list[str]:
    http, https = traffic_ports(router.ports)
    values: dict[str, object] = {
        "--global.checknewversion": "false",
        "--global.sendanonymoususage": "false",
        "--log.nocolor": "true",
        f"--entrypoints.{WEB}.asdefault": "true",
        f"--entrypoints.{WEBSECURE}.asdefault": "true",
        f"--entrypoints.{WEBSECURE}.http.tls": "true",
        "--ping.entrypoint": STATS,
        "--metrics.prometheus.entrypoint": STATS,
        "--providers.file.directory": FOLDER,
        f"{INGRESS}.ingressclass": router.name,
        f"{INGRESS}.allowemptyservices": "true",
    }
    for name, port in ((WEB, http), (WEBSECURE, https), (STATS, router.stats_port)):
        values[f"--entrypoints.{name}.address"] = f":{port}"
        delay = f"--entrypoints.{name}.transport.lifecycle.requestacceptgracetimeout"
        values[delay] = f"{STOP_DELAY}s"
    if not is_before(router.image, (3, 5)):  # Without it, the prefix /a also publishes /admin.
        values[f"{INGRESS}.strictprefixmatching"] = "true"
    is_balanced = router.service_type == "LoadBalancer"
    if is_balanced:
        values[f"{INGRESS}.ingressendpoint.publishedservice"] = f"{router.namespace}/{router.name}"
    if router.own_options.get("gateway_api"):
        values[f"{GATEWAY}.labelselector"] = f"router={router.name},{HOME}={router.namespace}"
        if is_balanced:
            values[f"{GATEWAY}.statusaddress.service.name"] = router.name
            values[f"{GATEWAY}.statusaddress.service.namespace"] = router.namespace
    given = router.own_options.get("args", ())
    refuse(
        [f"args: {each!r} is not like --log.level=INFO" for each in given if not _FLAG.match(each)]
    )
    overridden = flags({"args": given})
    return [f"{n}={v}" for n, v in sorted(values.items()) if n not in overridden] + [*given]


def flags(container: Object) -> dict[str, str]:
    """Return each flag's value. Traefik minds no case in their names."""
    matches = (_FLAG.fullmatch(str(each)) for each in container.get("args") or ())
    return {each[1].lower(): "true" if each[2] is None else each[2] for each in matches if each}


def is_on(container: Object, prefix: str) -> bool:
    """Say whether a flag, or any below it, is set and not `false`."""
    found = flags(container)
    is_set = any(f"{name}.".startswith(f"{prefix}.") for name in found)
    return is_set and found.get(prefix, "").lower() != "false"


def narrowing(container: Object, router: Router) -> list[str]:
    """Return the flags that may hide the router's own Ingresses from it."""
    harmless = {
        "allowemptyservices": "true",
        "crossprovidernamespaces": router.namespace,
        "disableclusterscoperesources": "false",
        "ingressclass": router.name,
        "labelselector": "",
        "namespaces": router.namespace,
    }
    given = flags(container)
    return [
        flag
        for name, value in harmless.items()
        if value not in given.get(flag := f"{INGRESS}.{name}", value).split(",")
    ]


def listeners(container: Object) -> list[Listener]:
    addresses = {
        match[1]: value
        for name, value in flags(container).items()
        if (match := re.fullmatch(r"--entrypoints\.([^.]+)\.address", name))
        and not value.lower().endswith("/udp")
    }
    if missing := [name for name in _PURPOSES if name not in addresses]:
        raise InputError(
            f"args: --entrypoints.{missing[0]}.address is missing. An edit must append to the "
            "arguments, not replace them"
        )
    found = []
    for name in dict.fromkeys([*_PURPOSES, *addresses]):
        flag = f"--entrypoints.{name}.address"
        port = port_number(flag, addresses[name].lower().removesuffix("/tcp").rpartition(":")[2])
        found.append(Listener(port, "Traefik", _PURPOSES.get(name, f"entry point {name}"), flag))
    return found


def problems(container: Object) -> Iterator[str]:
    for each in container.get("env") or ():
        if each["name"].upper().startswith("TRAEFIK_"):
            flag = "--" + each["name"].lower().removeprefix("traefik_").replace("_", ".")
            yield f"env: Traefik passes over {each['name']} when it has flags. Put {flag} in args"
    for name, value in flags(container).items():
        if name == "--configfile":
            yield "args: with --configfile, Traefik passes over all other flags"
        elif name.startswith("--providers.file") and value not in (FOLDER, "true"):
            yield f"args: {name} would drop the default certificate. Add files to {FOLDER} instead"
        elif _DURATION.fullmatch(name) and not re.fullmatch(r"-?[0-9]+|.*\$\(.*", value):
            try:
                parse_duration(value)
            except ValueError as error:
                yield f"{name}: {error}"
