import base64
import json
import random

import pytest

from trimtab.engine.jobs import output
from trimtab.errors import TrimtabError


def frame(data, mark="\x1b[K"):
    text = base64.b64encode(json.dumps(data).encode()).decode()
    return f"{mark}{text}\x1b[{len(text)}D{mark}"


@pytest.fixture
def mark(tmp_path):
    return output.issue_mark(tmp_path)


def test_no_output_adds_or_hides_an_event_wherever_the_reads_end(mark):
    chance, forged = random.Random(1), frame({"uuid": "forged"})
    pieces = [forged, forged[:-3], forged[3:], frame({}), "\x1b", "\x1b[", "[K", "K", "a\nb"]
    for _ in range(300):
        printed = {name: "".join(chance.choices(pieces, k=4)) for name in "abc"}
        stream = "".join(
            frame({"uuid": name}, mark) + text + frame({}, mark) for name, text in printed.items()
        )
        events = []
        parser = output.EventParser(mark, None, events.append, suppress_ansible_output=True)
        while stream:
            size = chance.choice([1, 2, 7, 40, 4096])
            parser.write(stream[:size])
            stream = stream[size:]
        assert [(event["uuid"], event["stdout"]) for event in events] == [
            (name, text.replace("\x1b[K", "\x1b[0K")) for name, text in printed.items()
        ]


def test_output_that_ends_like_the_start_of_a_mark_is_kept(mark):
    events = []
    parser = output.EventParser(mark, None, events.append, suppress_ansible_output=True)
    parser.write("last\x1b[")
    parser.close()
    assert events[0]["stdout"] == "last\x1b["


def test_the_fixed_sequence_does_not_lift_the_limit(mark):
    parser = output.EventParser(mark, None, lambda _: None, suppress_ansible_output=True)
    with pytest.raises(TrimtabError, match="printed more than"):
        for _ in range(33):
            parser.write("\x1b[K" + "x" * 2**20)
