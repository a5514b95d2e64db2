"""The environment that Ansible starts from."""

from pathlib import Path

from trimtab.config.settings import Settings

# Modules prefer these to the kubeconfig, and would go around the proxy and its fencing.
_OWN_CREDENTIALS = tuple(
    f"K8S_AUTH_{name}"
    for name in (
        "API_KEY",
        "CERT_FILE",
        "CONTEXT",
        "HOST",
        "KEY_FILE",
        "PASSWORD",
        "PROXY",
        "SSL_CA_CERT",
        "USERNAME",
    )
)


def ansible_environment(settings: Settings, scratch: Path) -> dict[str, str]:
    environment = {
        k: v for k, v in settings.ansible_environment.items() if k not in _OWN_CREDENTIALS
    }
    # Clients cache discovery per server URL, and the proxy's is new at each start.
    environment |= {"TMPDIR": str(scratch), "KUBECACHEDIR": str(scratch / "kubectl")}
    if any(name.lower() in ("https_proxy", "http_proxy", "all_proxy") for name in environment):
        exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
        exempt = ",".join(filter(None, [exempt, "127.0.0.1,localhost"]))
        environment |= {"no_proxy": exempt, "NO_PROXY": exempt}
    return environment
