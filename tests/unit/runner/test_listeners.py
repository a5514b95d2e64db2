import subprocess
import sys

IN_A_NETWORK_WITH_FEW_PORTS = """
import pathlib, socket, subprocess
from trimtab.system import listeners

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
pathlib.Path("/proc/sys/net/ipv4/ip_local_port_range").write_text("40000 40003")
held = listeners.reserve([None, "", "0", ":40000", 40001, "127.0.0.1:40003", "nonsense"])
for _ in range(50):
    with socket.create_server(("127.0.0.1", 0)) as free:
        assert free.getsockname()[1] == 40002
for address in (":40000", "127.0.0.1:40001"):
    listeners.bind(address, "--flag").close()
"""


def test_a_port_that_the_user_named_is_never_taken_as_a_free_one():
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c"]
    subprocess.run([*command, IN_A_NETWORK_WITH_FEW_PORTS], check=True)
