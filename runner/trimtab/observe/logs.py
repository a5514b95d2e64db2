"""Log lines in the shape that ansible-operator's `--zap-*` flags promise."""

import logging
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime

import structlog
from structlog.typing import EventDict, Processor

from trimtab.observe.log_stream import STDERR

LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "error": logging.ERROR,
    "panic": logging.CRITICAL,
}


def _iso(precision: str) -> Callable[[], str]:
    return lambda: datetime.now(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


TIME_ENCODINGS: dict[str, Callable[[], object]] = {
    "rfc3339": _iso("seconds"),
    "rfc3339nano": _iso("microseconds"),
    "iso8601": _iso("milliseconds"),
    "epoch": time.time,
    "millis": lambda: time.time() * 1000,
    "nano": time.time_ns,
    "nanos": time.time_ns,
}


class _Sink:
    debug = info = warning = error = critical = staticmethod(STDERR.write)


class _Bridge(logging.Handler):
    """Brings what libraries log into the same stream."""

    def emit(self, record: logging.LogRecord) -> None:
        logger = structlog.get_logger(logger_name=record.name)
        logger.log(record.levelno, record.getMessage(), exc_info=record.exc_info)


def configure(*, level: int, trace_level: int, console: bool, time_encoding: str) -> None:
    timestamp = TIME_ENCODINGS[time_encoding]

    def shape(_logger: object, method: str, fields: EventDict) -> EventDict:
        name = {"warning": "warn", "exception": "error", "critical": "panic"}.get(method, method)
        if LEVELS[name] < trace_level:
            fields.pop("exc_info", None)
        logger, message = fields.pop("logger_name", "engine"), fields.pop("event")
        return {"level": name, "ts": timestamp(), "logger": logger, "msg": message, **fields}

    renderer: Processor = (
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), event_key="msg", timestamp_key="ts"
        )
        if console
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        # Tracebacks are plain text: a rich one would show local variables, and so credentials.
        processors=[shape, structlog.processors.format_exc_info, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Sink(),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_Bridge()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
