# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `K8S_AUTH_*` environment variables, which stand in for the modules' connection options."""

from __future__ import annotations

ALIASES = {
    "validate_certs": "verify_ssl",
    "ca_cert": "ssl_ca_cert",
    "client_cert": "cert_file",
    "client_key": "key_file",
}


def variable(option: str) -> str:
    return f"K8S_AUTH_{option.upper()}"


def variables(*options: str) -> list[str]:
    """Return every name of these options, each one's own before that of its alias."""
    return [variable(name) for each in options for name in (each, ALIASES.get(each)) if name]
