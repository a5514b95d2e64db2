# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The router's two Secrets. What a run generates, later runs keep."""

from __future__ import annotations

import base64
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from .._rules.errors import InputError
from .._rules.objects import Object, Ref, dig
from .certificate import KeyPair, Source, as_loaded, checked, self_signed
from .model import Router, is_managed

REVISION = "trimtab/revision"
_GENERATED_FOR = "trimtab/generated-for"


def certificate_secret(
    router: Router, given: KeyPair | None, live: Object | None, now: datetime
) -> Object | None:
    """Return the Secret to apply, or None to leave alone a certificate that someone supplied."""
    annotations = {}
    if not (pair := given):
        generated_for = dig(live, "metadata", "annotations", _GENERATED_FOR)
        if live and not (generated_for and is_managed(live)):
            return None
        domain = router.domain or f"{router.name}.{router.namespace}.svc"
        annotations[_GENERATED_FOR] = domain
        pair = _still_good(live, now) if generated_for == domain else None
        pair = pair or self_signed([f"*.{domain}", domain], now)
    data = {"tls.crt": pair.chain, "tls.key": pair.key}
    if live and not is_managed(live) and _holds(live, data):
        return None
    return _secret(router.metadata("-certs"), annotations, "kubernetes.io/tls", data, live)


def kept_certificate(secret: Object) -> KeyPair | None:
    """Return the pair of a Secret that is used as it is, or refuse one that does not match."""
    cert = _source(secret, "tls.crt")
    has_key = "PRIVATE KEY" in cert.text  # HAProxy's controller then passes over tls.key.
    return as_loaded(cert, cert if has_key else _source(secret, "tls.key"))


def check_stats_login(username: str | None, password: str | None) -> None:
    # The router copies both into HAProxy's configuration, unquoted.
    for option, value, also in (("username", username, ":"), ("password", password, "")):
        if value and re.search(rf"""[\s#"'\\{also}]""", value):
            raise InputError(
                f"stats_{option}: HAProxy cannot read one with spaces, quotes, "
                f"backslashes or any of #{also}"
            )


def stats_secret(
    router: Router, username: str | None, password: str | None, live: Object | None
) -> Object | None:
    """Return the Secret to apply, or None to use someone else's as it is."""
    data = {
        "username": (username or "").encode() or _value(live, "username") or b"admin",
        "password": (password or "").encode()
        or _value(live, "password")
        or secrets.token_hex(16).encode(),
    }
    if live and not is_managed(live):
        if not _holds(live, data):
            raise InputError(
                f"{Ref.of(live)} is someone else's, and does not hold the router's username and "
                "password. It is never overwritten: put them there, delete it, or rename the router"
            )
        check_stats_login(*(value.decode("latin-1") for value in data.values()))
        return None
    return _secret(router.metadata("-stats"), {}, "kubernetes.io/basic-auth", data, live)


def _still_good(live: Object | None, now: datetime) -> KeyPair | None:
    with suppress(InputError):
        pair = checked(_source(live, "tls.crt"), _source(live, "tls.key"), None, now)
        return None if pair.expires_soon(now) else pair
    return None


def _source(secret: Object | None, key: str) -> Source:
    name = dig(secret, "metadata", "name")
    return Source(_value(secret, key).decode("latin-1"), f"{key} of the Secret {name}")


def _holds(secret: Object | None, values: Mapping[str, bytes]) -> bool:
    return all(_value(secret, key) == value for key, value in values.items())


def _value(secret: Object | None, key: str) -> bytes:
    return base64.b64decode(dig(secret, "data", key, default=""))


def _secret(
    header: Object,
    annotations: Mapping[str, str],
    type_: str,
    values: Mapping[str, bytes],
    live: Object | None,
) -> Object:
    # Pods restart when the revision changes. A hash would let their readers guess the password.
    revision = _holds(live, values) and dig(live, "metadata", "annotations", REVISION)
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": header
        | {"annotations": {**annotations, REVISION: revision or secrets.token_hex(4)}},
        "type": dig(live, "type", default=type_),  # It cannot change.
        "data": {key: base64.b64encode(value).decode() for key, value in values.items()},
    }
