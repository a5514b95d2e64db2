"""On ansible-core 2.18, copies data that holds no template without asking Jinja about each value.

That version walks a variable's whole value each time that a template names it. Safe because the
result is the same: fresh containers, with every text that might be a template left to Ansible.
"""

from typing import Any

from trimtab.engine.patching import CORE, around

_SCALARS = {type(None), bool, int, float}
_TEXTS: set[type] = {str}
_LISTS: set[type] = {list}
_DICTS: set[type] = {dict}


def install() -> None:
    if CORE >= (2, 19):
        return  # later versions template lazily
    from ansible.parsing.yaml.objects import AnsibleMapping, AnsibleSequence, AnsibleUnicode
    from ansible.template import Templar
    from ansible.utils.unsafe_proxy import AnsibleUnsafeText

    _SCALARS.add(AnsibleUnsafeText)
    _TEXTS.add(AnsibleUnicode)
    _LISTS.add(AnsibleSequence)
    _DICTS.add(AnsibleMapping)
    around(Templar, "template")(_template)


def _template(original: Any, templar: Any, variable: Any, *args: Any, **options: Any) -> Any:
    if args or options:
        return original(templar, variable, *args, **options)
    if type(variable) in _SCALARS:
        return variable
    syntax = templar.environment
    markers = syntax.variable_start_string, syntax.block_start_string, syntax.comment_start_string
    if markers != ("{{", "{%", "{#"):
        return original(templar, variable)

    def walk(value: Any) -> Any:
        kind = type(value)
        if kind in _SCALARS or (kind in _TEXTS and "{" not in value and "#jinja2" not in value):
            return value
        if kind in _DICTS:
            return {key: walk(item) for key, item in value.items()}
        if kind in _LISTS:
            return [walk(item) for item in value]
        return original(templar, value)

    return walk(variable)
