"""How long to wait before trying again."""

import random
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    first: float
    longest: float

    def delay(self, failures: int, chance: Callable[[], float] = random.random) -> float:
        """Double with each failure in a row, with jitter, so that retries do not move in step."""
        plain: float = self.first * 2 ** min(failures - 1, 32)
        return min(plain, self.longest / 1.25) * (1 + chance() / 4)
