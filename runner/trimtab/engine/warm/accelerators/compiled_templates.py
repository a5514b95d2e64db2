"""Remembers the code that Jinja compiles from a template or an expression. Never its result.

The code depends on the source, on the environment's syntax settings, and on how each filter and
test that it names is called. The first two make the key, and the third is checked at each use.
Jinja also runs filters while compiling, if their arguments are constants: such code may hold the
time or a random salt, so it is not remembered.
"""

import marshal
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from jinja2 import Environment, nodes
from jinja2.compiler import CodeGenerator
from jinja2.environment import TemplateExpression

from trimtab.engine.patching import CORE, around
from trimtab.engine.warm import memo

Plugins = tuple[tuple[str, str, str], ...]
"""For each filter and test: which of the two it is, its name, and how it is called."""


@dataclass
class _Compilation:
    plugins: set[tuple[str, str]] = field(default_factory=set)
    ran_a_plugin: bool = False
    code: CodeType | None = None


_compiling: ContextVar[_Compilation | None] = ContextVar("compiling", default=None)
_loaded: dict[bytes, tuple[Plugins, CodeType]] = {}


def install() -> None:
    around(Environment, "compile")(_compile)
    around(Environment, "compile_expression")(_compile_expression)
    around(CodeGenerator, "_filter_test_common")(_note_plugin)
    around(nodes._FilterTestCommon, "as_const")(_note_folding)


def _compile(original: Any, env: Environment, source: Any, *args: Any, **options: Any) -> Any:
    def compile_afresh() -> Any:
        code = original(env, source, *args, **options)
        if (compilation := _compiling.get()) and isinstance(code, CodeType):
            compilation.code = code
        return code

    if not isinstance(source, str) or env.extensions:
        return compile_afresh()
    key = _key(env, source, args, options)
    return _recall(env, key) or _remember(env, key, compile_afresh)


def _compile_expression(
    original: Any, env: Environment, source: str, undefined_to_none: bool = True
) -> Any:
    if env.extensions:
        return original(env, source, undefined_to_none)
    key = _key(env, source, "expression")
    if code := _recall(env, key):
        template = env.template_class.from_code(env, code, env.make_globals(None))
        return TemplateExpression(template, undefined_to_none)
    return _remember(env, key, lambda: original(env, source, undefined_to_none))


def _note_plugin(original: Any, generator: Any, node: Any, frame: Any, is_filter: bool) -> Any:
    if compilation := _compiling.get():
        compilation.plugins.add(("filters" if is_filter else "tests", node.name))
    return original(generator, node, frame, is_filter)


def _note_folding(original: Any, *args: Any, **options: Any) -> Any:
    constant = original(*args, **options)
    if compilation := _compiling.get():
        compilation.ran_a_plugin = True
    return constant


def _recall(env: Environment, key: bytes) -> CodeType | None:
    if key not in _loaded:
        if (known := memo.get(key)) is None:
            return None
        _loaded[key] = marshal.loads(known)
    plugins, code = _loaded[key]
    unchanged = all(_convention(env, kind, name) == then for kind, name, then in plugins)
    return code if unchanged else None


def _remember(env: Environment, key: bytes, work: Callable[[], Any]) -> Any:
    compilation = _Compilation()
    token = _compiling.set(compilation)
    try:
        result = work()
    finally:
        _compiling.reset(token)
    if compilation.code and not compilation.ran_a_plugin:
        plugins = tuple((*each, _convention(env, *each)) for each in compilation.plugins)
        memo.put(key, marshal.dumps((plugins, compilation.code)))
        _loaded.pop(key, None)
    return result


def _convention(env: Environment, kind: str, name: str) -> str:
    try:
        return str(getattr(getattr(env, kind)[name], "jinja_pass_arg", "plain"))
    except Exception:  # compiling it again raises the error that the user should see
        return "missing"


def _key(env: Environment, source: str, *rest: object) -> bytes:
    settings = (
        type(env).__qualname__,
        env.block_start_string,
        env.block_end_string,
        env.variable_start_string,
        env.variable_end_string,
        env.comment_start_string,
        env.comment_end_string,
        env.line_statement_prefix,
        env.line_comment_prefix,
        env.trim_blocks,
        env.lstrip_blocks,
        env.newline_sequence,
        env.keep_trailing_newline,
        env.optimized,
        env.autoescape,
        env.is_async,
        getattr(env.finalize, "__qualname__", None),
        _escapes_backslashes(),
        rest,
    )
    return memo.key("jinja", source, settings)


if CORE >= (2, 19):
    from ansible._internal._templating._jinja_bits import _TemplateCompileContext

    def _escapes_backslashes() -> bool:
        context = _TemplateCompileContext.current(optional=True)
        return bool(context and context.escape_backslashes)

else:

    def _escapes_backslashes() -> bool:
        return False  # this version escapes them in the source, which is in the key
