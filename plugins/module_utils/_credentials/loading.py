# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the cluster and the identity, for the collection and for the runner alike.

Nothing here outlives a call or reads the process's own environment, so one task's cluster cannot
pass to the next.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._rules.errors import InputError
from .kubeconfig import Context, Fields, Kubeconfig
from .logins import has
from .profile import Profile, split_server

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_HEADER_LOGINS = ("token", "tokenFile", "username", "password")
_LOGINS = {"token", "tokenFile", "username", "exec", "auth-provider"}
# The fields of a kubeconfig that each override puts out of use.
_DISPLACES = {
    "server": ("tls-server-name",),
    "certificate-authority": ("certificate-authority-data", "insecure-skip-tls-verify"),
    "client-certificate": ("client-certificate-data",),
    "client-key": ("client-key-data",),
    "token": _HEADER_LOGINS,
    "username": _HEADER_LOGINS,
}


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the user asked for, as with kubectl's flags."""

    kubeconfig: str | Mapping[str, Any] = field(default="", repr=False)
    """Paths as in KUBECONFIG, or the content."""
    context: str = ""
    cluster: Fields = field(default_factory=dict, repr=False)
    """Fields that override those of the context's cluster."""
    user: Fields = field(default_factory=dict, repr=False)
    no_proxy: str = ""
    persist: bool = False
    pod_first: bool = False
    """Whether a service account beats `~/.kube/config`, as in ansible-operator but not kubectl."""

    @property
    def is_complete(self) -> bool:
        return "server" in self.cluster and _can_log_in(self.user)


def load(choice: Choice, environment: Mapping[str, str]) -> Profile:
    """Raise InputError, with the source's name, if kubectl would refuse or we cannot comply."""
    source = choice.kubeconfig or environment.get("KUBECONFIG", "")
    is_inline = isinstance(source, Mapping) or "\n" in source or source.startswith("{")
    name = f"the kubeconfig {'given inline' if is_inline else source or '~/.kube/config'}"
    try:
        if choice.is_complete:
            name, context = "the connection options", Context()
        elif not source and (pod := _pod_context(choice, environment)):
            name, context = "the pod's service account", pod
        elif is_inline and isinstance(source, str):
            raise InputError("it is text, but must be a path or a dictionary; try from_yaml")
        else:
            context = _named_context(source, choice, environment)
        context = _overridden(context, choice)
        return Profile(context, environment, no_proxy=choice.no_proxy, persist=choice.persist)
    except InputError as error:
        raise InputError(f"Cannot use {name}: {error}") from None


def _read(source: str | Mapping[str, Any], environment: Mapping[str, str]) -> Kubeconfig:
    config = Kubeconfig()
    if isinstance(source, Mapping):
        config.add(source)
        return config
    config.add_files(_paths(source, environment))
    return config


def _paths(source: str, environment: Mapping[str, str]) -> list[Path]:
    source = source or "~/.kube/config"
    # The name of a single file may hold a colon, as that of an EKS cluster does.
    is_one = os.path.lexists(_expand(source, environment))
    names = [source] if is_one else filter(None, source.split(os.pathsep))
    return [_expand(name, environment).absolute() for name in names]


def _expand(name: str, environment: Mapping[str, str]) -> Path:
    if name.startswith("~/") and environment.get("HOME"):
        return Path(environment["HOME"] + name[1:])
    with suppress(RuntimeError):  # a user with no home
        return Path(name).expanduser()
    return Path(name)


def _named_context(
    source: str | Mapping[str, Any], choice: Choice, environment: Mapping[str, str]
) -> Context:
    config = _read(source, environment)
    has_server = "server" in choice.cluster
    if isinstance(source, str) and not config.files and (source or not has_server):
        places = " or ".join(map(str, _paths(source, environment))) or "an empty path"
        raise InputError(f"there is no kubeconfig at {places}")
    if not (choice.context or config.current_context or has_server):
        raise InputError("it has no current-context")
    return config.context(choice.context)


def _pod_context(choice: Choice, environment: Mapping[str, str]) -> Context | None:
    """Return the pod's own access, if there is any and nothing has a better claim."""
    host, port = (environment.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if choice.context or not (host and port and os.path.lexists(SERVICE_ACCOUNT / "token")):
        return None
    if not choice.pod_first and _read("", environment).current_context:
        return None
    cluster: Fields = {
        "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    }
    if (SERVICE_ACCOUNT / "ca.crt").exists():
        cluster["certificate-authority"] = SERVICE_ACCOUNT / "ca.crt"
    namespace = environment.get("POD_NAMESPACE", "")
    with suppress(OSError):
        namespace = namespace or (SERVICE_ACCOUNT / "namespace").read_text().strip()
    return Context(cluster, {"tokenFile": SERVICE_ACCOUNT / "token"}, namespace)


def _overridden(context: Context, choice: Choice) -> Context:
    cluster, user = _merge(context.cluster, choice.cluster), context.user
    if choice.cluster.get("insecure-skip-tls-verify"):
        cluster = {k: v for k, v in cluster.items() if not k.startswith("certificate-authority")}
    server, login_in_url = split_server(cluster.get("server", ""))
    is_tls = server.startswith("https:")
    if not is_tls:  # No credential of a kubeconfig or a pod travels in the clear.
        user = {name: value for name, value in user.items() if name.partition("-")[0] == "as"}
    # A task may bring a certificate to a run's proxy, which speaks HTTP and has no use for it.
    given = {k: v for k, v in choice.user.items() if is_tls or not k.startswith("client-")}
    user = _merge(user, given)
    # Here kubectl asks for a name. Only a context that names no user means to be anonymous.
    is_expected = context.user_name or not context.cluster
    if is_tls and is_expected and not (_can_log_in(user) or login_in_url):
        who = f"the user {context.user_name} does not exist, or" if context.user_name else "it"
        raise InputError(f"{who} has no credentials")
    return replace(context, cluster=cluster, user=user)


def _merge(fields: Fields, overrides: Fields) -> Fields:
    displaced = {name for override in overrides for name in _DISPLACES.get(override, ())}
    merged = {name: value for name, value in fields.items() if name not in displaced} | overrides
    return {name: value for name, value in merged.items() if value is not False}


def _can_log_in(user: Fields) -> bool:
    return bool(user.keys() & _LOGINS) or has(user, "client-certificate")
