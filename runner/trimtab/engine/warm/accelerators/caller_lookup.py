"""From ansible-core 2.19, finds who raised a deprecation without reading any source file.

Ansible uses `inspect.stack`, which loads the source of every frame, and then looks only at one
frame and its file name. Those two are the same here.
"""

import inspect
import sys
from collections.abc import Iterator
from types import FrameType

from trimtab.engine.patching import CORE, require


def install() -> None:
    if CORE >= (2, 19):
        from ansible.module_utils._internal import _stack

        require(_stack, "iter_stack")
        _stack.iter_stack = _callers


def _callers() -> Iterator[inspect.FrameInfo]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if "_skip_stackwalk" not in frame.f_locals:
            code = frame.f_code
            yield inspect.FrameInfo(
                frame, code.co_filename, frame.f_lineno, code.co_name, None, None
            )
        frame = frame.f_back
