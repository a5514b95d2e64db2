# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns a context into a server and a login, and refuses whatever kubectl would refuse.

A profile is fixed once made. Renewal changes the proof alone, so a later `kubectl config
use-context` cannot move a running program to another cluster, or send it another's token.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import quote, unquote, urlsplit

from .._rules.errors import InputError
from . import proxies
from .access import Access, Headers, basic
from .kubeconfig import Context, Fields
from .logins import Login, Stored, content, has
from .oidc import Oidc
from .plugin import Plugin

_AUTHORITY, _INSECURE = "certificate-authority", "insecure-skip-tls-verify"


class Profile:
    def __init__(
        self,
        context: Context,
        environment: Mapping[str, str],
        *,
        no_proxy: str = "",
        persist: bool = False,
    ) -> None:
        cluster = context.cluster
        server, login_in_url = split_server(cluster.get("server", ""))
        is_tls = server.startswith("https:")
        if is_tls and _INSECURE in cluster and has(cluster, _AUTHORITY):
            raise InputError(f"{_INSECURE} and a {_AUTHORITY} are both set; remove one")
        self.login = _login(context, environment, persist=persist)
        self._login_in_url = login_in_url
        self.expires = 0.0
        """When the last proof is due for renewal, in seconds since 1970."""
        self._access = Access(
            server=server,
            server_name=cluster.get("tls-server-name", "") if is_tls else "",
            verify=_INSECURE not in cluster,
            authority=content(cluster, _AUTHORITY) if is_tls and has(cluster, _AUTHORITY) else None,
            proxies=proxies.choose(cluster.get("proxy-url", ""), no_proxy, environment),
            compress="disable-compression" not in cluster,
            namespace=context.namespace,
            impersonation=_impersonation(context.user),
        )
        self._access.proxies.for_url(server)  # A bad one is refused now.

    def renew(self) -> Access:
        """Ask the login, which may run a plugin. If nothing changed, this is the same object."""
        try:
            proof = self.login.prove()
            authorization = self._login_in_url or proof.authorization
            access = replace(
                self._access, authorization=authorization, certificate=proof.certificate
            )
            access = self._access if access == self._access else access
            if access.server.startswith("https:"):
                access.tls  # noqa: B018 - a bad certificate is refused here, and not at a request
        except InputError as error:
            raise InputError(f"Cannot log in to {self._access.server}: {error}") from None
        self._access, self.expires = access, proof.expires
        return access


def split_server(server: str) -> tuple[str, str]:
    """Return the URL to call, and the Authorization header for a password that was part of it."""
    if not server:
        raise InputError("the context's cluster does not exist, or has no server")
    try:
        # With no scheme, client-go speaks plain HTTP even if it is given certificates.
        url = urlsplit(server if "://" in server else f"http://{server}")
        is_sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or " " in server or ("://" not in server and url.path.strip("/")):
        raise InputError(f"the server {server.rpartition('@')[2]} is no http or https URL")
    path = quote(url.path.rstrip("/"), safe="/%:@!$&'()*+,;=")
    login = basic(unquote(url.username), unquote(url.password or "")) if url.username else ""
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}", login


def _login(context: Context, environment: Mapping[str, str], *, persist: bool) -> Login:
    user = context.user
    has_token = bool(user.keys() & {"token", "tokenFile"})
    if has_token and user.keys() & {"username", "password"}:
        raise InputError("a token and a username or password are both set; remove one")
    if "exec" in user and "auth-provider" in user:
        raise InputError("exec and auth-provider are both set; remove one")
    stored, has_header = Stored(user), has_token or "username" in user
    if "auth-provider" in user:
        oidc = Oidc(context, environment, stored, persist=persist)
        return stored if has_header else oidc
    plugin = Plugin(user["exec"], context.cluster, environment) if "exec" in user else None
    # What is stored beats a plugin, which is then not run.
    return stored if has_header or has(user, "client-certificate") or not plugin else plugin


def _impersonation(user: Fields) -> Headers:
    if "as" not in user:
        for name in filter(user.get, ("as-uid", "as-groups", "as-user-extra")):
            raise InputError(f"{name} is set, but no user to impersonate (as)")
        return ()
    return (
        ("Impersonate-User", user["as"]),
        *([("Impersonate-Uid", user["as-uid"])] if "as-uid" in user else []),
        *(("Impersonate-Group", group) for group in user.get("as-groups", ())),
        *(
            (f"Impersonate-Extra-{quote(key, safe='')}", value)
            for key, values in user.get("as-user-extra", {}).items()
            for value in values
        ),
    )
