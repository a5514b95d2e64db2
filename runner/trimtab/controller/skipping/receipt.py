"""What is kept of a run that changed nothing: all that it went by, and how that then stood."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.model.footprint import Place, Read, Right
from trimtab.model.objects import GVK


class LastRun(NamedTuple):
    id: str
    ended: str
    seconds: float


@dataclass(frozen=True)
class Receipt:
    run: LastRun
    digests: Mapping[str, str]
    """Of the inputs that are compared as a whole, each under its name for people."""
    reads: Mapping[Read, str]
    discovery: Mapping[str, str]
    rights: Sequence[Right]
    places: Sequence[Place]
    files: Sequence[str]
    identity: Sequence[str]
    """The variables of the pod's own identity that the run read."""

    def pack(self) -> bytes:
        reads = [
            [*read[:3], str(read.selector), read.field_selector, answer]
            for read, answer in self.reads.items()
        ]
        return zlib.compress(json.dumps(vars(self) | {"reads": reads}).encode())

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        """Raise ValueError for one that another release has laid out otherwise."""
        try:
            fields = json.loads(zlib.decompress(packed))
            typed = {
                "run": LastRun(*fields["run"]),
                "reads": {
                    Read(GVK(*gvk), namespace, name, Selector.parse(labels), others): answer
                    for gvk, namespace, name, labels, others, answer in fields["reads"]
                },
                "rights": [Right(*each) for each in fields["rights"]],
                "places": [(GVK(*gvk), namespace) for gvk, namespace in fields["places"]],
            }
            return cls(**fields | typed)
        except (zlib.error, KeyError, TypeError) as error:
            raise ValueError(error) from None
