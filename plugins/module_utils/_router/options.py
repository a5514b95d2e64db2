# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The router module's options, and the checked description of a router that they give."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .._readiness.wait import GRACE_SECONDS
from .._rules.errors import InputError, refuse
from . import labels
from .edits import parse_edit
from .model import Program, Router
from .ports import parse_ports
from .programs import PROGRAMS

T = TypeVar("T")

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*"
# The name is also a Service's, which must start with a letter and leave room for a suffix.
_ROUTER_NAME = r"[a-z](?:[-a-z0-9]{0,54}[a-z0-9])?"

CERTIFICATE_OPTIONS: dict[str, Any] = {
    "certfile": {"type": "path"},
    "keyfile": {"type": "path", "no_log": False},
    "cafile": {"type": "path"},
    "cert": {"type": "str"},
    "key": {"type": "str", "no_log": True},
    "ca": {"type": "str"},
}
OPTIONS: dict[str, Any] = {
    "type": {"type": "str", "default": "haproxy", "choices": list(PROGRAMS)},
    "name": {"type": "str", "default": "router"},
    "namespace": {"type": "str", "default": "default"},
    "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
    "service_account": {"type": "str", "aliases": ["serviceaccount"]},
    "image": {"type": "str", "aliases": ["images"]},
    "version": {"type": "raw"},
    "replicas": {"type": "int"},
    "selector": {"type": "raw"},
    "tolerations": {"type": "list", "elements": "dict"},
    "host_network": {"type": "bool", "default": True},
    "ports": {"type": "list", "elements": "raw", "default": [80, 443]},
    "stats_port": {"type": "int", "default": 1936},
    "stats_username": {"type": "str"},
    "stats_password": {"type": "str", "no_log": True},
    "service_type": {
        "type": "str",
        "default": "ClusterIP",
        "choices": ["ClusterIP", "NodePort", "LoadBalancer"],
    },
    "domain": {"type": "str"},
    "certificate": {
        "type": "dict",
        "options": CERTIFICATE_OPTIONS,
        "mutually_exclusive": [("certfile", "cert"), ("keyfile", "key"), ("cafile", "ca")],
    },
    "route_labels": {"type": "raw"},
    "namespace_labels": {"type": "raw"},
    "extended_validation": {"type": "bool"},
    "gateway_api": {"type": "bool"},
    "args": {"type": "list", "elements": "str"},
    "env": {"type": "dict"},
    "edits": {"type": "list", "elements": "dict"},
    "alongside": {"type": "list", "elements": "dict"},
    "check_capacity": {"type": "bool", "default": True},
    "force_conflicts": {"type": "bool", "default": False},
    "wait": {"type": "bool", "default": True},
    "timeout": {"type": "int", "default": 600},
    "grace": {"type": "int", "default": GRACE_SECONDS},
    "trial": {"type": "bool", "default": True},
    "verify": {"type": "bool", "default": False},
    "verify_url": {"type": "str"},
    "rollback": {"type": "bool", "default": True},
}
_PARTICULAR = sorted({name for each in PROGRAMS.values() for name in each.options})


def parse_router(params: Mapping[str, Any]) -> Router:
    """Check options that Ansible has typed, and refuse all the bad ones together."""
    problems: list[str] = []

    def checked(fallback: T, parse: Callable[..., T], *arguments: Any) -> T:
        try:
            return parse(*arguments)
        except InputError as error:
            problems.append(str(error))
            return fallback

    def named(option: str, pattern: str, value: str) -> str:
        if not re.fullmatch(pattern, value):
            problems.append(
                f"{option}: {value!r} is not a valid name: use lower-case letters, digits and '-'"
                + (", at most 56, starting with a letter" if option == "name" else "")
            )
        return value

    if (params["replicas"] or 0) < 0:
        problems.append(f"replicas: {params['replicas']} is negative")
    if not 0 <= params["stats_port"] <= 65535:
        problems.append(f"stats_port: {params['stats_port']} is not between 0 and 65535")
    program = PROGRAMS[params["type"]]
    given = {name: params[name] for name in _PARTICULAR if params[name] is not None}
    problems += [
        f"{name}: the type {program.type} cannot honour this option. Leave it out"
        for name in given
        if name not in program.options
    ]
    problems += [
        f"env: the type {program.type} cannot honour {name}, which is for {other.type}"
        for name in params["env"] or ()
        for other in PROGRAMS.values()
        if other is not program and other.variables and re.fullmatch(other.variables, name)
    ]
    edits = [checked(None, parse_edit, *pair) for pair in enumerate(params["edits"] or ())]
    account, domain = params["service_account"], params["domain"]
    router = Router(
        program=program,
        name=named("name", _ROUTER_NAME, params["name"]),
        namespace=named("namespace", _DNS_LABEL, params["namespace"]),
        service_account=named("service_account", _DNS_NAME, account) if account else params["name"],
        image=checked("", _image, program, params["image"], params["version"]),
        replicas=params["replicas"],
        selector=checked({}, labels.node_labels, params["selector"], "selector"),
        tolerations=params["tolerations"] or (),
        host_network=params["host_network"],
        ports=checked([], parse_ports, params["ports"] or (), params["host_network"]),
        stats_port=params["stats_port"],
        service_type=params["service_type"],
        domain=named("domain", _DNS_NAME, domain.lower()) if domain else "",
        env={name: labels.as_text(value) for name, value in (params["env"] or {}).items()},
        own_options=given,
        edits=[edit for edit in edits if edit],
    )
    refuse(problems)
    return router


def _image(program: Program, pattern: str | None, version: Any) -> str:
    pattern, version = pattern or program.default_image, version or program.default_version
    image = pattern.strip().replace("${component}", program.component)
    if not image:
        raise InputError("image: missing")
    if "${version}" in image:
        if not version:
            raise InputError(
                f"image: {pattern} needs a version. Set version, or for the role router_version or "
                "openshift_image_tag"
            )
        if not isinstance(version, str):
            raise InputError(f"version: quote {version}, since YAML reads 4.20 as the number 4.2")
        image = image.replace("${version}", version)
    if not re.fullmatch(r"\w[-\w.:/@\[\]]*", image, re.ASCII):
        raise InputError(f"image: {image!r} is not an image reference")
    return image
