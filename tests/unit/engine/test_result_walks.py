"""The quick walks over a result must give what Ansible's own give, down to each value's type."""

import contextlib
import copy
import datetime
from collections import OrderedDict

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from trimtab.engine.patching import CORE
from trimtab.engine.warm.accelerators import result_walks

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
PLAIN_VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2**70, 1.5, "", "some text", "é😀", "\udcff"]),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(st.sampled_from(["a", "é", "text", "\udcff"]), inner, max_size=3),
    ),
)


@contextlib.contextmanager
def quick_walks():
    from ansible.module_utils import basic
    from ansible.utils import unsafe_proxy
    from ansible.vars import clean

    with pytest.MonkeyPatch.context() as undo:
        undo.setattr(unsafe_proxy, "wrap_var", unsafe_proxy.wrap_var)
        undo.setattr(clean, "strip_internal_keys", clean.strip_internal_keys)
        undo.setattr(basic, "remove_values", basic.remove_values)
        undo.setattr(basic, "jsonify", basic.jsonify)
        result_walks.install()
        yield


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
    with quick_walks():
        assert walked() == expected


@given(st.one_of(PLAIN_VALUES, VALUES), st.sampled_from([set(), {"text"}, {"1"}]))
@example({"when": datetime.date(2026, 1, 1), "set": {1}}, set())
def test_any_answer_is_masked_and_written_as_ansible_does_it(answer, secrets):
    from ansible.module_utils import basic

    def outcome(function, *arguments):
        try:
            return typed(function(copy.deepcopy(answer), *arguments))
        except TypeError as error:
            return str(error)

    expected = outcome(basic.remove_values, secrets), outcome(basic.jsonify)
    with quick_walks():
        assert (outcome(basic.remove_values, secrets), outcome(basic.jsonify)) == expected
