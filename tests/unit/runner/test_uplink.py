import asyncio
import socket
from types import SimpleNamespace

from trimtab.run import uplink as uplink_module
from trimtab.run.link import Link
from trimtab.run.messages import Order, Output, Silent, Text, failure
from trimtab.run.uplink import Uplink


async def test_a_flood_is_cut_and_counted_and_the_report_still_comes(monkeypatch):
    monkeypatch.setattr(uplink_module, "time", SimpleNamespace(monotonic=lambda: 0))
    ours, theirs = socket.socketpair()
    received, uplink = [], Uplink()
    link = await Link.over(ours, received.append)
    link.send(Order(**dict.fromkeys(Order.__dataclass_fields__, ())))
    await uplink.connect(theirs)

    for number in range(100):
        uplink.offer(Text(f"{number:<200000}"), 200_000)
        await asyncio.sleep(0)
    uplink.tell(Silent("Wait", 600))
    await uplink.report(report := failure("no", 1))
    theirs.shutdown(socket.SHUT_WR)
    await link.closed.wait()

    lines = [line for each in received if isinstance(each, Output) for line in each.lines]
    texts = [line.text for line in lines if isinstance(line, Text)]
    lost = sum(int(text[1:].split()[0]) for text in texts if "were left out" in text)
    passed = [text for text in texts if "were left out" not in text]
    assert 2**20 < sum(map(len, passed)) <= 8 * 2**20
    assert len(passed) + lost == 100
    assert Silent("Wait", 600) in lines
    assert received[-1] == report
