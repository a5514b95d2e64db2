import asyncio
import time

from trimtab.controller import supervisor as module
from trimtab.controller.probes import STUCK_AFTER, Probes
from trimtab.controller.reconcile.observer import Observer, Observers
from trimtab.controller.supervisor import Supervisor
from trimtab.model.backoff import Backoff


async def nothing():
    pass


async def test_an_essential_part_that_merely_returns_is_a_failure():
    supervisor = Supervisor()
    supervisor.essential("watch", nothing)
    await supervisor.failed.wait()
    assert str(supervisor.failure) == "the watch ended"


async def test_an_auxiliary_part_is_restarted(monkeypatch):
    monkeypatch.setattr(module, "_RESTART", Backoff(0.001, 0.001))
    supervisor, restarts, done = Supervisor(), [], asyncio.Event()
    supervisor.on_restart = restarts.append

    async def flaky():
        if len(restarts) < 3:
            raise OSError
        done.set()

    supervisor.auxiliary("relay", flaky)
    await done.wait()
    assert (restarts, supervisor.failure) == (["relay"] * 3, None)


async def test_shutdown_keeps_its_order_past_a_step_that_hangs():
    supervisor, order = Supervisor(), []

    def step(name, hang=False):
        async def take():
            try:
                await (asyncio.Event().wait() if hang else nothing())
            finally:
                order.append(name)

        return take

    supervisor.on_shutdown("client", step("client"))
    supervisor.on_shutdown("metrics", step("metrics", hang=True))
    supervisor.essential("watch", step("watch", hang=True))
    await asyncio.sleep(0)
    await supervisor.shut_down(step("drain"), time.monotonic() + 0.2)
    assert order == ["drain", "watch", "metrics", "client"]


def test_one_broken_observer_does_not_stop_the_others():
    seen, broken, sound = [], Observer(), Observer()
    broken.forgotten, sound.forgotten = lambda key: 1 / 0, seen.append
    Observers([broken, sound]).tell(lambda observer: observer.forgotten("key"))
    assert seen == ["key"]


def test_healthz_fails_only_when_stuck():
    probes = Probes()
    probes.report(stuck=None, missing=["a CRD"])
    now = time.monotonic()
    assert (probes.problems("healthz", now), probes.problems("readyz", now)) == ([], ["a CRD"])
    assert "event loop" in probes.problems("healthz", now + STUCK_AFTER + 1)[0]
