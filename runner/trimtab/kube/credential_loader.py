"""Prints the runner's credentials as JSON, using the `kubernetes` package's loaders.

It runs as a process of its own: a hung exec plugin can then be killed, and the package's tens of
megabytes stay out of the runner. Arguments: a context name (or ""), then further API endpoints.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kubernetes.client import Configuration
from kubernetes.config import incluster_config, kube_config
from requests.utils import get_environ_proxies


def load(context: str, endpoints: list[str], scratch: str) -> dict[str, Any]:
    settings = Configuration()
    settings.proxy = None  # some versions fill this from the environment, and ignore NO_PROXY
    if os.environ.get("KUBERNETES_SERVICE_HOST") and not (os.environ.get("KUBECONFIG") or context):
        extras = _load_in_cluster(settings)
    else:
        extras = _load_kubeconfig(settings, context, scratch)
    return {
        "server": settings.host,
        "server_name": settings.tls_server_name,
        "verify": settings.verify_ssl,
        "authority": _text(settings.ssl_ca_cert),
        "certificate": _text(settings.cert_file) + "\n" + _text(settings.key_file),
        "authorization": next(iter(settings.api_key.values()), "").strip(),
        "proxies": {url: settings.proxy or _proxy_for(url) for url in [settings.host, *endpoints]},
        **extras,
    }


def _load_in_cluster(settings: Any) -> dict[str, Any]:
    incluster_config.load_incluster_config(settings)
    return {"token_file": incluster_config.SERVICE_TOKEN_FILENAME}


def _load_kubeconfig(settings: Any, context: str, scratch: str) -> dict[str, Any]:
    paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
    merged = kube_config.KubeConfigMerger(paths).config
    if merged is None:
        raise kube_config.ConfigException(f"there is no kubeconfig at {paths}")
    loader = kube_config.KubeConfigLoader(
        merged, active_context=context or None, config_base_path=None, temp_file_path=scratch
    )
    loader.load_and_set(settings)
    chosen = loader.current_context["context"]
    extras = {"namespace": chosen.get("namespace", "")}
    users = merged["users"] if merged.safe_get("users") else None
    if entry := users and users.get_with_name(chosen.get("user"), safe=True):
        user = entry.value.get("user") or {}
        if "exec" in user and not (settings.api_key or settings.cert_file):
            raise kube_config.ConfigException("the exec credential plugin gave no credential")
        if "tokenFile" in user and "token" not in user:
            extras["token_file"] = str(
                Path(entry.path or ".").parent.absolute() / user["tokenFile"]
            )
    if expiry := getattr(loader, "expiry", None):
        extras["expires"] = expiry.timestamp()
    return extras


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "::1") or str(parts.hostname).startswith("127."):
        return None
    proxy: str | None = get_environ_proxies(url).get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _text(path: str | None) -> str:
    return Path(path).read_text(errors="replace") if path else ""


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as directory:
            print(json.dumps(load(sys.argv[1], sys.argv[2:], directory)))
    except Exception as error:
        # A YAML error quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        sys.exit(f"{mark.name}:{mark.line + 1}: not valid YAML" if mark else str(error))
