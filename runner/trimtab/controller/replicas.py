"""Chooses how this replica shares the work: not at all, as one leader, or by shards."""

import socket
import uuid

from ansible_collections.trimtab.k8s.plugins.module_utils._credentials.loading import (
    SERVICE_ACCOUNT,
)
from trimtab.config.settings import Settings
from trimtab.controller.leadership.election import Election, LeaderElection, Unfitness
from trimtab.controller.leadership.lease import Leases
from trimtab.controller.leadership.rules import Timing
from trimtab.controller.leadership.shard_lock import Work
from trimtab.controller.leadership.sharding import ShardElection
from trimtab.errors import TrimtabError
from trimtab.kube.client import Client


def new_identity() -> str:
    return f"{socket.gethostname()}_{uuid.uuid4()}"


def own_namespace(settings: Settings) -> str | None:
    """Return where this operator keeps its Leases."""
    if settings.leader_election_namespace:
        return settings.leader_election_namespace
    try:
        return (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return None


def home_namespace(settings: Settings, client: Client) -> str:
    """Likewise for what it keeps outside a pod too, where it has no namespace of its own."""
    return own_namespace(settings) or client.credentials.access.namespace or "default"


def new_election(
    settings: Settings, client: Client, identity: str, work: Work, unfitness: Unfitness
) -> Election | None:
    if not settings.leader_elect:
        return None
    if not (namespace := own_namespace(settings)):
        raise TrimtabError("Outside a pod, --leader-elect needs --leader-election-namespace.")
    timing = Timing(settings.leader_elect_lease_duration, settings.leader_elect_renew_deadline)
    common = (Leases(client, namespace, timing), settings.lease_name, identity, work, unfitness)
    if not settings.shards:
        return LeaderElection(*common)
    return ShardElection(*common, count=settings.shards, grace=settings.graceful_shutdown_timeout)
