"""One run's access to the API, and the record of what it did with it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from trimtab.config.watch import Watch
from trimtab.kube.route import Fence
from trimtab.model.footprint import Footprint, Read
from trimtab.model.objects import Key, Object
from trimtab.model.ownership import Owner
from trimtab.model.rights import Lack
from trimtab.run.masking import Masker
from trimtab.run.proxy.borrowed import Borrowed
from trimtab.run.proxy.rebase import Bases
from trimtab.run.uplink import Uplink

_WRITE_PATIENCE = 4  # a little less than the keeper's


@dataclass(eq=False)
class Session:
    owner: Owner
    watch: Watch
    fence: Fence
    mask: Masker
    token: str = field(repr=False)
    uplink: Uplink

    on_lack: Callable[[Lack], None] = lambda _: None
    """Is told of each rule for want of which the play has been refused."""

    footprint: Footprint = field(default_factory=Footprint)
    write_count: int = 0
    versions: dict[Key, str] = field(default_factory=dict)
    """The last resourceVersion seen of each object, which shows up writes that change nothing."""
    answers: dict[Read, str] = field(default_factory=dict)
    """Unlike the footprint's, they stay while the same read is made again."""

    bases: Bases = field(default_factory=Bases)
    borrowed: Borrowed = field(default_factory=Borrowed)
    owners_as_written: set[Key] = field(default_factory=set)
    """The objects whose owners the role has set itself."""
    lets_go: bool = False
    """The run itself has deleted its resource, or has removed the finalizer."""

    writes_in_flight: set[asyncio.Task[object]] = field(default_factory=set)
    sharing: list[asyncio.Task[Object]] = field(default_factory=list)
    """Each makes the resource a further owner of an object."""
    connections: set[asyncio.Transport] = field(default_factory=set)
    """Those with a request under way."""

    @property
    def key(self) -> Key:
        return self.owner.key

    async def close(self) -> None:
        """End the run's streams, and let no write of its outlive it."""
        for connection in self.connections:
            connection.abort()
        if writes := {*self.writes_in_flight, *self.sharing}:
            try:
                await asyncio.wait(writes, timeout=_WRITE_PATIENCE)
            finally:
                for write in writes:
                    write.cancel()
