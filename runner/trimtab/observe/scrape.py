"""The `/metrics` endpoint."""

import re
import ssl
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from aiohttp import web
from prometheus_client import CollectorRegistry, generate_latest

from trimtab.errors import TrimtabError
from trimtab.kube.errors import KubeError
from trimtab.kube.reviews import Reviewer
from trimtab.system.certificates import issue, new_authority
from trimtab.system.listeners import bearer_token
from trimtab.system.warnings import StandingWarnings

_RIGHT = {"nonResourceAttributes": {"verb": "get", "path": "/metrics"}}
# Go writes le="1" where Python writes le="1.0", and to Prometheus 2 those are different series.
_WHOLE_BOUND = re.compile(rb'([{,]le="[0-9]+)\.0(?=")')
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def metrics_app(
    registry: CollectorRegistry, reviewer: Reviewer | None, warnings: StandingWarnings
) -> web.Application:
    async def get(request: web.Request) -> web.Response:
        try:
            answer = await reviewer.review(bearer_token(request), _RIGHT) if reviewer else None
        except KubeError as error:
            warnings.warn_once("Cannot check who asks for metrics, so refusing", error=str(error))
            answer = HTTPStatus.INTERNAL_SERVER_ERROR
        if answer not in (None, HTTPStatus.OK):
            return web.Response(status=answer, text=answer.phrase)
        text = _WHOLE_BOUND.sub(rb"\1", generate_latest(registry))
        return web.Response(body=text, headers={"Content-Type": _CONTENT_TYPE})

    app = web.Application()
    app.router.add_get("/metrics", get)
    return app


def metrics_tls(temporary: Path) -> ssl.SSLContext:
    """Use the certificate where cert-manager mounts it, following its renewals, or self-sign."""
    folder = temporary / "k8s-metrics-server" / "serving-certs"
    certificate, key = folder / "tls.crt", folder / "tls.key"
    if not (certificate.exists() and key.exists()):
        hosts = ["localhost", "127.0.0.1"]
        return issue(new_authority("trimtab-metrics"), "localhost", hosts=hosts).server_context()

    def load() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        return context

    try:
        first = latest = load()
    except OSError as error:
        raise TrimtabError(f"--metrics-secure: cannot use {certificate}: {error}") from None

    def use_current(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        nonlocal latest
        with suppress(OSError):  # caught in the middle of a renewal
            latest = load()
        connection.context = latest

    first.sni_callback = use_current
    return first
