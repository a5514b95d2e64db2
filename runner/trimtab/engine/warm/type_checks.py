"""Has Python answer, once for all runs, which common types are mappings, sequences and the like.

The first "no" for a type asks every subclass of the abstract class, and each library adds some. In
a fork that also copies the page of each.
"""

import collections.abc
import datetime
import itertools
import os
import sys

_PLAIN = (
    *(type(None), bool, int, float, str, bytes, list, tuple, set, frozenset, dict),
    *(type, datetime.date, datetime.datetime),
)
_ANSIBLES_DATA = (
    "ansible.module_utils._internal._datatag",
    "ansible.parsing.yaml.objects",
    "ansible.utils.unsafe_proxy",
)


def settle() -> None:
    """Call it after the last import: registering a class anywhere voids the answers."""
    questions = [os.PathLike, *(getattr(collections.abc, name) for name in collections.abc.__all__)]
    modules = filter(None, map(sys.modules.get, _ANSIBLES_DATA))
    own = [each for module in modules for each in vars(module).values() if isinstance(each, type)]
    for kind, abstract in itertools.product((*_PLAIN, *own), questions):
        issubclass(kind, abstract)
