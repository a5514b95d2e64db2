"""Wires the relay into the runner. All of it is auxiliary, its start-up included."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog
from prometheus_client import CollectorRegistry

from trimtab.controller.assembly.base import Base
from trimtab.controller.leadership.shard_lock import ShardLock
from trimtab.controller.queue.work_queue import WorkQueue
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.observer import Observers
from trimtab.controller.replicas import home_namespace
from trimtab.controller.watch.primaries import Primaries
from trimtab.model.objects import Key, Object
from trimtab.observe.relay import addresses
from trimtab.observe.relay.heartbeat import Heartbeat
from trimtab.observe.relay.journal import Journal
from trimtab.observe.relay.meters import Meters
from trimtab.observe.relay.peers import Peers
from trimtab.observe.relay.roster import Replica
from trimtab.observe.relay.server import Server
from trimtab.observe.relay.survey import Survey
from trimtab.observe.relay.wire import Message
from trimtab.run import records
from trimtab.system import listeners
from trimtab.system.certificates import new_authority

log = structlog.get_logger(logger_name="relay")

_IDLE_TIMEOUT = 15


@dataclass(frozen=True)
class Relay:
    base: Base
    queue: WorkQueue
    primaries: Primaries
    locks: Sequence[ShardLock]
    artifacts: Artifacts

    def start(self, observers: Observers, registry: CollectorRegistry) -> None:
        if self.base.settings.relay and self.base.settings.relay_bind_address != "0":
            journal = Journal(self._name, self.artifacts.directory, self.base.warnings)
            observers.append(journal)
            meters = Meters(registry)
            self.base.supervisor.auxiliary("relay", lambda: self._serve(journal, meters))

    @property
    def _pod(self) -> tuple[str, str] | None:
        return addresses.pod_of(self.base.client.credentials.access.authorization)

    @property
    def _name(self) -> str:
        host, _, unique = self.base.identity.rpartition("_")
        return f"{self._pod[1] if self._pod else host}_{unique[:8]}"

    async def _serve(self, journal: Journal, meters: Meters) -> None:
        settings, client, supervisor = self.base.settings, self.base.client, self.base.supervisor
        namespace = home_namespace(settings, client)
        keys = new_authority("trimtab-relay")
        tls = keys.server_context()
        sock = addresses.listen(settings.relay_bind_address)
        operator = settings.lease_name or repr(sorted(self.base.kinds))
        me = Replica(
            name=self._name,
            operator=hashlib.sha256(operator.encode()).hexdigest()[:12],
            group=settings.peer_group,
            address=await addresses.advertised(settings.relay_advertise_address, sock),
            pod=self._pod,
            port=sock.getsockname()[1],
            certificate=keys.certificate_pem.decode(),
            kinds=tuple(self.base.kinds),
            namespaces=settings.namespaces,
            shard_count=settings.shards or 1,
            selectors=tuple(str(watch.selector) for watch in self.base.watches),
            steerable=True,
        )
        peers = Peers(client, namespace, me, keys.key, meters)
        life = 2 * settings.leader_elect_lease_duration
        heartbeat = Heartbeat(
            client, namespace, me, peers, self.base.warnings, shards=self._shards, life=life
        )
        survey = Survey(
            me.fingerprint,
            self.primaries.known,
            lambda key, uid: self._outlook(key) | journal.glance(key, uid),
        )
        server = Server(
            me, journal, peers, meters, heartbeat.knows, self._fetch, self._outlook, survey
        )
        listener = await listeners.serve(server.app(), sock, tls, keepalive_timeout=_IDLE_TIMEOUT)
        supervisor.on_shutdown("relay", listener.close)
        supervisor.on_shutdown("relay's Lease", heartbeat.withdraw)
        supervisor.auxiliary("relay's heartbeat", heartbeat.run)
        log.info("Relaying", replica=me.name, group=me.group, address=me.address)

    def _shards(self) -> tuple[int, ...]:
        if not self.locks:
            return (0,)
        return tuple(shard for shard, lock in enumerate(self.locks) if lock.is_working)

    async def _fetch(self, key: Key) -> Object | None:
        return await self.base.client.find(
            (await self.base.discovery.by_kind(key.gvk)).path_of(key)
        )

    def _outlook(self, key: Key) -> Message:
        upcoming = None
        if plan := self.queue.plan(key):
            seconds, cause = plan
            upcoming = {
                "at": (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat("T", "seconds"),
                "inSeconds": round(seconds, 3),
                "cause": records.describe_cause(cause),
            }
        return {
            "watched": key in self.primaries.created,
            "holds": self.queue.holds(key),
            "next": upcoming,
            "paused": key in self.primaries.paused,
            "busy": key in self.queue.schedule.running,
        }
