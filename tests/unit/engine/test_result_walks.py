"""The quick walks over a result must give what Ansible's own give, down to each value's type."""

import copy
from collections import OrderedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.engine.warm.accelerators import result_walks
from trimtab.engine.warm.accelerators.patching import CORE

pytestmark = [pytest.mark.core, pytest.mark.skipif(CORE >= (2, 19), reason="for ansible-core 2.18")]

KEYS = st.sampled_from(["a", "{{ b }}", "_ansible_no_log", "_ansible_kept", 1, None])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "{{ text }}", b"bytes", frozenset("a")]),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.dictionaries(KEYS, inner, max_size=3),
        st.dictionaries(KEYS, inner, max_size=3).map(OrderedDict),
    ),
)


def typed(value):
    if isinstance(value, dict):
        return type(value), [(typed(key), typed(item)) for key, item in value.items()]
    return type(value), list(map(typed, value)) if isinstance(value, list | tuple) else value


@given(st.dictionaries(KEYS, VALUES), st.sampled_from([None, ("_ansible_kept",)]))
def test_any_result_is_marked_and_stripped_as_ansible_does_it(result, kept):
    from ansible.utils import unsafe_proxy
    from ansible.vars import clean

    def walked():
        stripped = clean.strip_internal_keys(copy.deepcopy(result), kept)
        return typed(unsafe_proxy.wrap_var(result)), typed(stripped)

    expected = walked()
    with pytest.MonkeyPatch.context() as undo:
        undo.setattr(unsafe_proxy, "wrap_var", unsafe_proxy.wrap_var)
        undo.setattr(clean, "strip_internal_keys", clean.strip_internal_keys)
        result_walks.install()
        assert walked() == expected
