"""Warnings about a standing state, such as a missing right, which are worth one line each."""

import structlog

log = structlog.get_logger(logger_name="operator")


class StandingWarnings:
    def __init__(self) -> None:
        self._said: set[str] = set()

    def warn_once(self, message: str, **details: object) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message, **details)
