# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The connection options that kubernetes.core made familiar, and the client that they describe."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import env_fallback, missing_required_lib

from ._client import PARALLEL_REQUESTS, Client
from ._errors import Error, InputError

try:
    import kubernetes
    import urllib3
except ImportError:
    HAS_KUBERNETES = False
else:
    HAS_KUBERNETES = True

# Options that override what a kubeconfig says, and the library's names for them.
_OVERRIDES = {
    "host": "host",
    "validate_certs": "verify_ssl",
    "ca_cert": "ssl_ca_cert",
    "client_cert": "cert_file",
    "client_key": "key_file",
    "proxy": "proxy",
    "no_proxy": "no_proxy",
}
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
        "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
        "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
        "client_cert": {"type": "path", "aliases": ["cert_file"]},
        "client_key": {"type": "path", "aliases": ["key_file"]},
        "proxy": {"type": "str"},
        "no_proxy": {"type": "str"},
        "persist_config": {"type": "bool"},
        "impersonate_user": {"type": "str"},
        "impersonate_groups": {"type": "list", "elements": "str"},
    }
    for name, option in options.items():
        variables = [f"K8S_AUTH_{each.upper()}" for each in (name, *option.get("aliases", ()))]
        option["fallback"] = (env_fallback, [v for v in variables if os.environ.get(v)])
    options["proxy_headers"] = {
        "type": "dict",
        "options": {n: {"type": "str", "no_log": n.endswith("auth")} for n in _PROXY_HEADERS},
    }
    return options


def connect(params: Mapping[str, Any]) -> Client:
    """Return a client for the connection options in `params`. Nothing is sent yet."""
    if not HAS_KUBERNETES:
        raise Error(missing_required_lib("kubernetes>=33.1"))
    configuration = kubernetes.client.Configuration()
    _load_kubeconfig(params, configuration)
    for option, attribute in _OVERRIDES.items():
        if params.get(option) not in (None, ""):
            setattr(configuration, attribute, params[option])
    proxy_headers = params.get("proxy_headers") or {
        name: os.environ.get(f"K8S_AUTH_PROXY_HEADERS_{name.upper()}") for name in _PROXY_HEADERS
    }
    configuration.proxy_headers = urllib3.make_headers(**proxy_headers)
    configuration.connection_pool_maxsize = PARALLEL_REQUESTS
    host = configuration.host.rstrip("/")
    configuration.host = host if "://" in host else f"https://{host}"
    try:
        pool = kubernetes.client.rest.RESTClientObject(configuration).pool_manager
    except ValueError as error:
        raise InputError(f"Check the options host and proxy: {error}") from error
    return Client(configuration.host, pool, _header_source(params, configuration))


def _load_kubeconfig(params: Mapping[str, Any], configuration: Any) -> None:
    credentials = (("api_key",), ("username", "password"), ("client_cert", "client_key"))
    if params.get("host") and any(all(map(params.get, names)) for names in credentials):
        return
    config, source = kubernetes.config, params.get("kubeconfig")
    # The library reads KUBECONFIG once, on import, which may be before this task's environment.
    source = source or os.environ.get("KUBECONFIG")
    if not source and not params.get("context"):
        try:
            config.load_incluster_config(client_configuration=configuration)
            return
        except config.ConfigException:
            pass
    source = source or "~/.kube/config"
    settings = {
        "context": params.get("context"),
        "client_configuration": configuration,
        "persist_config": bool(params.get("persist_config")),
    }
    try:
        if isinstance(source, Mapping):
            config.load_kube_config_from_dict(source, **settings)
        else:
            config.load_kube_config(source, **settings)
    except Exception as error:  # The library lets any error out of a malformed file.
        name = "given inline" if isinstance(source, Mapping) or "\n" in str(source) else source
        raise InputError(
            f"Cannot use the kubeconfig {name}: {str(error).rstrip('.')}. "
            "Set kubeconfig or K8S_AUTH_KUBECONFIG, or host and api_key."
        ) from error


def _header_source(params: Mapping[str, Any], configuration: Any) -> Callable[[], Any]:
    fixed = urllib3.response.HTTPHeaderDict(  # type: ignore[attr-defined]  # where 1.26 has it too
        {"Accept": "application/json, */*", "User-Agent": "trimtab"}
    )
    if params.get("impersonate_user"):
        fixed["Impersonate-User"] = params["impersonate_user"]
    for group in filter(None, params.get("impersonate_groups") or ()):
        fixed.add("Impersonate-Group", group)
    if params.get("api_key"):
        fixed["Authorization"] = f"Bearer {params['api_key'].strip()}"
    elif params.get("username") and params.get("password"):
        fixed.update(urllib3.make_headers(basic_auth=f"{params['username']}:{params['password']}"))
    refreshing = threading.Lock()

    def headers() -> Any:
        current = fixed.copy()
        if "Authorization" not in current:
            # Asking each time renews a token that has expired. Its key varies with the version.
            with refreshing:
                lookup = configuration.get_api_key_with_prefix
                if token := lookup("BearerToken") or lookup("authorization"):
                    current["Authorization"] = token.strip()
        return current

    return headers
