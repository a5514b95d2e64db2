"""On ansible-core 2.18, turns a template's text back into data in one pass in place of three.

That version first rewrites JSON's `true`, `false` and `null` in the parsed text, and then gives
line numbers to what it rewrote. Safe because `literal_eval` ignores line numbers, and refuses any
text that needs the rewriting, which then gets it.
"""

import ast
import contextlib
from types import SimpleNamespace
from typing import Any

from trimtab.engine.patching import CORE


def install() -> None:
    if CORE >= (2, 19):
        return  # later versions never turn data into text
    from ansible.template import native_helpers

    rewriter = native_helpers.Json2Python

    class Deferred:
        def visit(self, tree: ast.AST) -> Any:
            with contextlib.suppress(ValueError):
                return ast.Constant(ast.literal_eval(tree))
            return rewriter().visit(tree)

    native_helpers.Json2Python = Deferred
    native_helpers.ast = SimpleNamespace(
        **{**vars(ast), "fix_missing_locations": lambda tree: tree}
    )
