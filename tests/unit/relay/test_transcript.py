import pytest

from trimtab.run.masking import Masker
from trimtab.run.transcript import Transcript

OK = "ok: [localhost]"


def in_a_play(verbose=False):
    transcript = Transcript(verbose=verbose)
    transcript.add("playbook_on_play_start", "", "PLAY [all]")
    return transcript


@pytest.mark.parametrize(
    ("kind", "action", "printed", "shown"),
    [
        ("runner_on_ok", "set_fact", f'\x1b[0;32m{OK} => {{"a": "b"}}\x1b[0m', OK),
        ("runner_on_ok", "k8s", f'{OK} => {{\n    "a": "b"\n}}', OK),
        ("runner_on_ok", "k8s", f"{OK} => \n    a: b", OK),
        ("runner_on_ok", "k8s", f"[WARNING]: a => b\n{OK} => {{}}", f"[WARNING]: a => b\n{OK}"),
        ("runner_on_ok", "k8s", "ok: [a -> b] => {}", "ok: [a -> b]"),
        ("runner_on_ok", "debug", f'{OK} => {{"msg": 1}}', f'{OK} => {{"msg": 1}}'),
        ("runner_item_on_ok", "k8s", f'{OK} => (item=x) => {{"a": 1}}', f"{OK} => (item=x)"),
        ("runner_item_on_ok", "k8s", f"{OK} => (item=a\nb) => {{}}", f"{OK} => (item=a\nb)"),
        (
            "runner_item_on_skipped",
            "debug",
            "skipping: [a] => (item=x)  => {}",
            "skipping: [a] => (item=x)",
        ),
        ("runner_on_failed", "k8s", "fatal: [a]: FAILED! => {}", "fatal: [a]: FAILED! => {}"),
        ("runner_retry", "uri", "FAILED - RETRYING.Result was: {\n}", "FAILED - RETRYING."),
        ("playbook_on_task_start", "k8s", "\nTASK [a] *\ntask path: /a.yml:1", "\nTASK [a] *"),
        ("verbose", "", "redirecting (type: modules) a to b", None),
        ("runner_on_start", "k8s", "", None),
        ("runner_on_ok", "debug", "a\x1b]0;title\x07\rb\ud800", "a]0;titleb"),
    ],
)
def test_output_is_what_ansible_prints_without_verbosity(kind, action, printed, shown):
    assert in_a_play().add(kind, action, printed) == (shown and (1, shown))


def test_a_resource_that_asks_for_verbosity_gets_it():
    assert in_a_play(verbose=True).add("runner_on_ok", "k8s", f"{OK} => 1") == (1, f"{OK} => 1")


def test_the_banner_goes_but_an_error_before_the_play_stays():
    transcript = Transcript(verbose=False)
    for line in ("ansible-playbook [core 2]", "  config file = None", "[ERROR]: bad", "Origin: a"):
        transcript.add("verbose", "", line)
    assert transcript.entries(str) == ["[ERROR]: bad", "Origin: a"]


def test_a_long_run_keeps_its_end():
    transcript = in_a_play()
    for number in range(1, 31):
        assert transcript.add("verbose", "", f"{number:<100000}.")[0] == number
    assert [int(each[:2]) for each in transcript.entries(str)] == list(range(21, 31))
    assert transcript.first == 21


def test_a_value_is_masked_in_what_was_printed_before_it_became_secret():
    transcript, mask = in_a_play(), Masker()
    transcript.add("runner_on_ok", "debug", "swordfish")
    mask.hide("swordfish")
    assert transcript.entries(mask) == ["PLAY [all]", "********"]


def test_an_item_that_looks_like_output_is_no_trap():
    printed = f"{OK} => (item=" + " " * 100_000 + "\nok: [" * 25_000 + ")"
    assert in_a_play().add("runner_item_on_ok", "k8s", printed) == (1, printed)
