"""Hands what a run's process logs to the controller, which alone knows where logs go."""

import logging

import structlog
from structlog.typing import EventDict

from trimtab.run.messages import Logged
from trimtab.run.uplink import Uplink


class _Bridge(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logger = structlog.get_logger(logger_name=record.name)
        logger.log(record.levelno, record.getMessage(), exc_info=record.exc_info)


def send_logs_to(uplink: Uplink) -> None:
    """A line that is logged with `once=True` is shown once for all runs."""

    def send(_logger: object, method: str, fields: EventDict) -> EventDict:
        message, once = fields.pop("event"), fields.pop("once", False)
        line = Logged("error" if method == "exception" else method, message, fields, once)
        uplink.offer(line, len(message) + len(str(fields)))
        raise structlog.DropEvent

    structlog.configure(processors=[structlog.processors.format_exc_info, send])
    logging.basicConfig(handlers=[_Bridge()], level=logging.WARNING, force=True)
