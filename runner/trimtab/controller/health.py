"""Knows whether this replica can work, and tells the probes and the election."""

import asyncio
import time

from trimtab.controller.leadership.election import Election
from trimtab.controller.probes import Probes
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.watch.primaries import Primaries
from trimtab.engine import Engine
from trimtab.system import deadline

_ENGINE_PERIOD = 5
_VOLUME_PERIOD = 1
_ELECTION_STUCK_AFTER = 300
_UNREADY_AFTER = 3  # one dropped connection should not take a pod out of its Service


class Health:
    def __init__(self, probes: Probes, patience: float) -> None:
        self.primaries: Primaries | None = None
        self.election: Election | None = None
        self._probes, self._patience = probes, patience
        self._engine_fault: str | None = "it is starting"
        self._volume_fault: str | None = None
        self._had_room = time.monotonic()

    def unfitness(self) -> str | None:
        if self._engine_fault:
            return f"the engine is not working: {self._engine_fault}"
        if self._volume_fault and self._had_room < time.monotonic() - self._patience:
            return f"its volume is full: {self._volume_fault}"
        assert self.primaries
        return self.primaries.blindness(time.monotonic() - self._patience)

    async def watch_engine(self, engine: Engine) -> None:
        while True:
            # The check restarts a dead engine, and a start that hangs is a fault as well.
            overdue = asyncio.get_running_loop().call_later(self._patience, self._engine_is_late)
            try:
                self._engine_fault = await engine.fault()
            finally:
                overdue.cancel()
            await asyncio.sleep(_ENGINE_PERIOD)

    async def watch_volume(self, artifacts: Artifacts) -> None:
        while True:
            self._volume_fault = await artifacts.make_room()
            if not self._volume_fault:
                self._had_room = time.monotonic()
            await asyncio.sleep(_VOLUME_PERIOD)

    async def report(self) -> None:
        while True:
            missing = self._missing()
            self._probes.report(stuck=self._stuck(), missing=missing)
            await asyncio.sleep(0.2 if missing else 1)

    def _engine_is_late(self) -> None:
        self._engine_fault = self._engine_fault or "it is slow to restart"

    def _missing(self) -> list[str]:
        if not self.primaries:
            return ["still starting"]
        missing = self.primaries.missing(time.monotonic() - _UNREADY_AFTER)
        if self._engine_fault:
            missing.append(f"engine: {self._engine_fault}")
        if self._volume_fault:
            missing.append(f"volume: {self._volume_fault}")
        if self.election and self.election.trouble:
            missing.append(f"lease: {self.election.trouble}")
        return missing

    def _stuck(self) -> str | None:
        if self.election and deadline.now() - self.election.last_round > _ELECTION_STUCK_AFTER:
            return "the election is stuck"
        return None
