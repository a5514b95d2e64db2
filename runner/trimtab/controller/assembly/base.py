"""What every part is built on."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.config.settings import Settings
from trimtab.config.watch import Watch
from trimtab.controller.supervisor import Supervisor
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.discovery import Discovery
from trimtab.model.objects import GVK
from trimtab.system.warnings import StandingWarnings


@dataclass(frozen=True)
class Base:
    settings: Settings
    watches: Sequence[Watch]
    identity: str
    supervisor: Supervisor
    warnings: StandingWarnings
    client: Client
    discovery: Discovery

    @property
    def kinds(self) -> list[GVK]:
        return [watch.gvk for watch in self.watches]


async def connect(
    settings: Settings, watches: Sequence[Watch], identity: str, supervisor: Supervisor
) -> Base:
    credentials = await Credentials.load(settings.environment, endpoints=settings.api_server)
    client = Client(credentials, settings.api_server)
    supervisor.on_shutdown("API client", client.close)
    warnings, discovery = StandingWarnings(), Discovery(client)
    return Base(settings, watches, identity, supervisor, warnings, client, discovery)
