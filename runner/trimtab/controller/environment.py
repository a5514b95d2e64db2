"""The environment that Ansible starts from."""

from pathlib import Path

import structlog

from trimtab.config.settings import Settings

log = structlog.get_logger(logger_name="operator")

# Modules prefer these to the kubeconfig, and would go around the proxy and its fencing.
_DETOURS = frozenset({"K8S_AUTH_CONTEXT", "K8S_AUTH_HOST", "K8S_AUTH_PROXY"})
# Without a host, these matter only to tasks that name their own. With one, they are for it alone.
_OF_THE_HOST = frozenset(
    f"K8S_AUTH_{name}"
    for name in (
        "API_KEY",
        "CA_CERT",
        "CERT_FILE",
        "CLIENT_CERT",
        "CLIENT_KEY",
        "KEY_FILE",
        "PASSWORD",
        "SSL_CA_CERT",
        "USERNAME",
    )
)


def ansible_environment(settings: Settings, scratch: Path) -> dict[str, str]:
    given = settings.ansible_environment
    withheld = _DETOURS | _OF_THE_HOST if given.get("K8S_AUTH_HOST") else _DETOURS
    if names := sorted(filter(given.get, withheld)):
        log.warning(
            "Runs do not get these variables, and use the runner's own cluster. "
            "To reach another, set them in a play's or task's environment",
            variables=names,
        )
    environment = {name: value for name, value in given.items() if name not in withheld}
    # kubectl caches discovery per server URL, and the proxy's is new at each start.
    environment |= {"TMPDIR": str(scratch), "KUBECACHEDIR": str(scratch / "kubectl")}
    if any(name.lower() in ("https_proxy", "http_proxy", "all_proxy") for name in environment):
        exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
        exempt = ",".join(filter(None, [exempt, "127.0.0.1,localhost"]))
        environment |= {"no_proxy": exempt, "NO_PROXY": exempt}
    return environment
