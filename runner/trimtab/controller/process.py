"""The runner as a process of its own: its signals, and the last deadline."""

import asyncio
import faulthandler
import gc
import os
import signal
import threading
from contextlib import suppress
from typing import NoReturn

import psutil
import structlog

from trimtab.config.settings import Settings
from trimtab.controller.operator import Operator
from trimtab.errors import TrimtabError
from trimtab.observe.log_stream import STDERR, STDOUT

log = structlog.get_logger(logger_name="operator")

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_LAST_MOMENT = 1.5  # after the shutdown timeout; the promise is 2 s


def run_process(settings: Settings) -> NoReturn:
    """Exit by `os._exit` in every case: a blocked thread must not keep the process alive."""
    loop, stop = asyncio.new_event_loop(), asyncio.Event()
    stopping = threading.Event()
    threading.Thread(
        target=_enforce_deadline,
        args=[stopping, settings.graceful_shutdown_timeout + _LAST_MOMENT],
        name="shutdown deadline",
        daemon=True,
    ).start()

    # Plain handlers, not the loop's, so that they work when the loop is stuck.
    def on_stop(number: int, _frame: object) -> None:
        if stopping.is_set():
            _exit(128 + number)
        stopping.set()
        loop.call_soon_threadsafe(stop.set)

    for number in _STOP_SIGNALS:
        signal.signal(number, on_stop)
    signal.signal(signal.SIGQUIT, lambda *_: _dump_tasks(loop))
    faulthandler.register(signal.SIGQUIT, all_threads=True, chain=True)
    # Any thread may receive a signal. With one handler of its own, the loop wakes for them all.
    loop.add_signal_handler(signal.SIGWINCH, lambda: None)

    async def serve() -> None:
        operator = Operator(settings)
        gc.freeze()
        await operator.serve(stop)

    try:
        loop.run_until_complete(serve())
    except TrimtabError as error:
        STDERR.write(f"Error: {error}")
        _exit(1)
    except Exception:
        log.critical("An essential part failed; exiting", exc_info=True)
        _exit(1)
    _exit(0)


def _enforce_deadline(stopping: threading.Event, seconds: float) -> None:
    stopping.wait()
    threading.Event().wait(seconds)
    log.error("Shutdown is overdue; abandoning all that is left")
    _exit(1)


def _exit(code: int) -> NoReturn:
    with suppress(psutil.Error):
        for descendant in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()
    for log_stream in (STDERR, STDOUT):
        log_stream.flush(0.15)
    os._exit(code)


def _dump_tasks(loop: asyncio.AbstractEventLoop) -> None:
    lines = []
    for task in asyncio.all_tasks(loop):
        lines.append(f"\nTask {task.get_name()!r} (most recent call last):")
        step: object = task.get_coro()
        while frame := getattr(step, "cr_frame", None):
            code = frame.f_code
            lines.append(f'  File "{code.co_filename}", line {frame.f_lineno} in {code.co_name}')
            step = getattr(step, "cr_await", None)
    STDERR.write("\n".join(lines))
