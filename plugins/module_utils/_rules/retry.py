# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""When a request is sent again, and how long it may take. The rule is client-go's."""

from __future__ import annotations

import re

REQUEST_SECONDS = 65
"""The server gives up after 60 s, of which a request may spend 15 in its queue."""

_MOST_RETRIES = 10
_LONGEST_DELAY = 60
_DELAY_AFTER_DROP = 1


def asked_delay(status: int, retry_after: str | None) -> int | None:
    """Return the seconds after which an answer invites the same request, whatever its verb."""
    if (status == 429 or status >= 500) and re.fullmatch("[0-9]{1,9}", retry_after or ""):
        return min(int(retry_after or 0), _LONGEST_DELAY)
    return None


class Retries:
    """Counts for one request. Each method returns the seconds to wait, or None to give up."""

    def __init__(self) -> None:
        self._left = _MOST_RETRIES

    def after_answer(self, status: int, retry_after: str | None) -> int | None:
        return self._spend(asked_delay(status, retry_after))

    def after_drop(self, method: str) -> int | None:
        """The connection was reset or closed before an answer. A write may have taken effect."""
        return self._spend(_DELAY_AFTER_DROP if method == "GET" else None)

    def _spend(self, delay: int | None) -> int | None:
        if delay is None or not self._left:
            return None
        self._left -= 1
        return delay
