"""The environment that Ansible starts from."""

from pathlib import Path

import structlog

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.auth_variables import (
    variable,
    variables,
)
from trimtab.config.settings import Settings

log = structlog.get_logger(logger_name="operator")

# Modules prefer these to the kubeconfig, and would go around the proxy and its fencing.
_DETOURS = frozenset(variables("context", "host", "proxy"))
# Without a host, these matter only to tasks that name their own. With one, they are for it alone.
_OF_THE_HOST = frozenset(
    variables("api_key", "username", "password", "ca_cert", "client_cert", "client_key")
)


def ansible_environment(settings: Settings, scratch: Path) -> dict[str, str]:
    given = settings.ansible_environment
    withheld = _DETOURS | _OF_THE_HOST if given.get(variable("host")) else _DETOURS
    if names := sorted(filter(given.get, withheld)):
        log.warning(
            "Runs do not get these variables, and use the runner's own cluster. "
            "To reach another, set them in a play's or task's environment",
            variables=names,
        )
    environment = {name: value for name, value in given.items() if name not in withheld}
    # kubectl caches discovery per server URL, and the proxy's are new at each start.
    environment |= {"TMPDIR": str(scratch), "KUBECACHEDIR": str(scratch / "kubectl")}
    if any(name.lower() in ("https_proxy", "http_proxy", "all_proxy") for name in environment):
        exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
        # Python and curl prefer this spelling, and Go exempts loopback by itself. Roles copy the
        # other one into their workloads, which would restart if it changed.
        environment["no_proxy"] = ",".join(filter(None, [exempt, "127.0.0.1,localhost"]))
    return environment
