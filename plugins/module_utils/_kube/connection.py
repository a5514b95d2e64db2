# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The connection options that kubernetes.core made familiar, and the client that they describe."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import env_fallback, missing_required_lib

from .._credentials.loading import Choice, load
from .._rules.auth_variables import ALIASES, variable, variables
from .._rules.errors import Error, InputError, refuse
from .client import Client
from .transport import Transport

with suppress(ImportError):  # connect() reports its absence.
    import urllib3

_LIBRARIES = {"urllib3": "urllib3", "yaml": "PyYAML"}
# The kubeconfig's field that each option overrides.
_CLUSTER_FIELDS = {"host": "server", "ca_cert": "certificate-authority", "proxy": "proxy-url"}
_USER_FIELDS = {
    "api_key": "token",
    "username": "username",
    "password": "password",
    "client_cert": "client-certificate",
    "client_key": "client-key",
    "impersonate_user": "as",
}
# An empty one is most likely a variable that came out empty, and must not select the default.
_NEVER_EMPTY = ("kubeconfig", "context", "host", *_USER_FIELDS)
_PROXY_HEADERS = ("proxy_basic_auth", "basic_auth", "user_agent")


def connection_options() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.connection`."""
    options: dict[str, dict[str, Any]] = {
        "kubeconfig": {"type": "raw"},
        "context": {"type": "str"},
        "host": {"type": "str"},
        "api_key": {"type": "str", "no_log": True},
        "username": {"type": "str"},
        "password": {"type": "str", "no_log": True},
        "validate_certs": {"type": "bool"},
        "ca_cert": {"type": "path"},
        "client_cert": {"type": "path"},
        "client_key": {"type": "path"},
        "proxy": {"type": "str"},
        "no_proxy": {"type": "str"},
        "persist_config": {"type": "bool"},
        "impersonate_user": {"type": "str"},
        "impersonate_groups": {"type": "list", "elements": "str"},
    }
    for name, option in options.items():
        option["fallback"] = (env_fallback, [v for v in variables(name) if os.environ.get(v)])
    for name, alias in ALIASES.items():
        options[name]["aliases"] = [alias]
    options["proxy_headers"] = {
        "type": "dict",
        "options": {n: {"type": "str", "no_log": n.endswith("auth")} for n in _PROXY_HEADERS},
    }
    return options


def connect(params: Mapping[str, Any]) -> Client:
    """Return a client for the connection options in `params`. Nothing is sent yet."""
    for module, package in _LIBRARIES.items():
        if not find_spec(module):
            raise Error(missing_required_lib(package))
    refuse(
        [
            f"The option {name} is empty. Give it a value, or omit it to use the default"
            for name in _NEVER_EMPTY
            if params.get(name) is not None and not (params[name] and str(params[name]).strip())
        ]
    )
    choice = _choice(params)
    try:
        profile = load(choice, os.environ)
    except InputError as error:
        raise InputError(
            f"{error}. Set kubeconfig or K8S_AUTH_KUBECONFIG, or host and api_key."
        ) from None
    proxy_headers = params.get("proxy_headers") or {
        name: os.environ.get(variable(f"proxy_headers_{name}")) for name in _PROXY_HEADERS
    }
    try:
        return Client(Transport(profile, urllib3.make_headers(**proxy_headers)))
    except ValueError as error:
        raise InputError(f"Check the options host and proxy: {error}") from error


def _choice(params: Mapping[str, Any]) -> Choice:
    kubeconfig = params.get("kubeconfig") or ""
    if not isinstance(kubeconfig, (str, Mapping)):
        raise InputError("The option kubeconfig must be a path or a dictionary")
    cluster, user = _fields(params, _CLUSTER_FIELDS), _fields(params, _USER_FIELDS)
    if "server" in cluster and "://" not in cluster["server"]:
        cluster["server"] = f"https://{cluster['server']}"
    if params.get("validate_certs") is not None:
        cluster["insecure-skip-tls-verify"] = not params["validate_certs"]
    if "token" in user:
        user = {name: user[name] for name in user.keys() - {"username", "password"}}
    elif ("username" in user) != ("password" in user):
        raise InputError("The options username and password must be given together")
    if groups := [group for group in params.get("impersonate_groups") or () if group]:
        user["as-groups"] = groups
    return Choice(
        kubeconfig=kubeconfig,
        context=params.get("context") or "",
        cluster=cluster,
        user=user,
        no_proxy=params.get("no_proxy") or "",
        persist=bool(params.get("persist_config")),
    )


def _fields(params: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {
        field: Path(value) if option.endswith(("_cert", "client_key")) else value.strip("\r\n")
        for option, field in names.items()
        if (value := params.get(option))
    }
