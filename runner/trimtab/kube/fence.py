"""The right to write, as the controller, a run's process and its keeper all see it."""

from dataclasses import dataclass, field

from trimtab.kube.errors import FencedError
from trimtab.system.deadline import SharedDeadline


@dataclass(frozen=True)
class LeaseFence:
    """With no lease, it never closes."""

    lease: str = ""
    deadline: SharedDeadline = field(default_factory=SharedDeadline.at)

    def __call__(self) -> None:
        if not self.deadline.left:
            raise FencedError(f"this replica no longer holds the lease {self.lease}")
