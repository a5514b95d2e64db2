"""The runner's settings. Each field is the flag of the same name; durations are in seconds."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from trimtab.errors import TrimtabError


@dataclass(frozen=True, kw_only=True)
class Settings:
    watches_file: Path = Path("watches.yaml")
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)
    """Read for KUBECONFIG, WATCH_NAMESPACE and the like, and passed on to Ansible."""

    reconcile_period: float = 10 * 3600
    max_concurrent_reconciles: int | None = None
    inject_owner_ref: bool = True
    mark_unsafe: bool = True
    run_timeout: float = 0
    silent_run_warning: float = 600

    engine: Literal["cold", "warm"] = "warm"
    ansible_verbosity: int = 2
    ansible_roles_path: str = ""
    ansible_collections_path: str = ""
    ansible_args: tuple[str, ...] = ()
    ansible_log_events: Literal["tasks", "everything", "nothing"] = "tasks"
    run_root: Path | None = None
    max_artifacts_size: int = 512 * 2**20
    record_rights: Path | None = None

    # An address left at None gets its usual port if that is free, and is done without if not.
    health_probe_bind_address: str | None = None
    metrics_bind_address: str | None = None
    metrics_api_port: int | None = None
    metrics_secure: bool = False
    metrics_require_rbac: bool = False
    proxy_port: int = 0

    api_server: tuple[str, ...] = ()
    leader_elect: bool = False
    leader_election_id: str = ""
    leader_election_namespace: str = ""
    leader_elect_lease_duration: float = 15
    leader_elect_renew_deadline: float = 10
    shards: int = 0
    graceful_shutdown_timeout: float = 30

    relay: bool = True
    relay_bind_address: str | None = None
    relay_advertise_address: str = ""
    peer_group: str = "default"

    def __post_init__(self) -> None:
        for name in ("watches_file", "run_root", "record_rights"):
            if isinstance(path := getattr(self, name), str):
                object.__setattr__(self, name, Path(path))
        for name in ("ansible_args", "api_server"):
            if isinstance(getattr(self, name), str):
                raise TrimtabError(f"{name} takes a tuple of strings, not one string.")
        if self.metrics_require_rbac and not self.metrics_secure:
            raise TrimtabError(
                "--metrics-require-rbac needs --metrics-secure: tokens must not travel in clear."
            )
        if self.leader_elect and not self.lease_name:
            raise TrimtabError("--leader-elect needs --leader-election-id, the name of the Lease.")
        if self.shards and not self.leader_elect:
            raise TrimtabError("--shards needs --leader-elect and --leader-election-id.")
        if not 0 < self.leader_elect_renew_deadline < self.leader_elect_lease_duration:
            raise TrimtabError(
                "--leader-elect-renew-deadline must be above 0 and below "
                "--leader-elect-lease-duration, so that a leader stops before another starts."
            )

    @property
    def addresses(self) -> tuple[str | int | None, ...]:
        """Where the user has asked the runner to listen."""
        return (
            self.health_probe_bind_address,
            self.metrics_bind_address,
            self.metrics_api_port,
            self.proxy_port,
            self.relay_bind_address,
        )

    @property
    def lease_name(self) -> str:
        return self.leader_election_id or self.environment.get("OPERATOR_NAME", "")

    @property
    def namespaces(self) -> tuple[str, ...]:
        """The namespaces to watch. The empty name stands for all of them."""
        names = (name.strip() for name in self.environment.get("WATCH_NAMESPACE", "").split(","))
        return tuple(dict.fromkeys(filter(None, names))) or ("",)

    @property
    def ansible_environment(self) -> dict[str, str]:
        overrides = {
            "ANSIBLE_ROLES_PATH": self.ansible_roles_path,
            "ANSIBLE_COLLECTIONS_PATH": self.ansible_collections_path,
        }
        return {**self.environment, **{name: path for name, path in overrides.items() if path}}
