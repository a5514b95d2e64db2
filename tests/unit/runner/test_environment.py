from pathlib import Path

import pytest

from trimtab.config.settings import Settings
from trimtab.controller.environment import ansible_environment

CREDENTIALS = {"K8S_AUTH_API_KEY", "K8S_AUTH_CA_CERT", "K8S_AUTH_CLIENT_CERT", "K8S_AUTH_KEY_FILE"}


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (CREDENTIALS, CREDENTIALS),
        (CREDENTIALS | {"K8S_AUTH_CONTEXT", "K8S_AUTH_PROXY"}, CREDENTIALS),
        (CREDENTIALS | {"K8S_AUTH_HOST", "K8S_AUTH_VERIFY_SSL"}, {"K8S_AUTH_VERIFY_SSL"}),
    ],
)
def test_only_what_leads_around_the_proxy_is_withheld(given, kept):
    settings = Settings(environment=dict.fromkeys(given, "set"))
    environment = ansible_environment(settings, Path("scratch"))
    assert environment.keys() == kept | {"KUBECACHEDIR", "TMPDIR"}


def test_loopback_is_exempt_from_a_proxy_but_what_roles_pass_on_is_unchanged():
    settings = Settings(environment={"HTTPS_PROXY": "http://proxy:3128", "NO_PROXY": ".svc"})
    environment = ansible_environment(settings, Path("scratch"))
    assert environment["NO_PROXY"] == ".svc"
    assert environment["no_proxy"] == ".svc,127.0.0.1,localhost"
