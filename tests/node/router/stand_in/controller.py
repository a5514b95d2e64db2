"""A small stand-in for OpenShift's router controller, which Debian does not package.

It obeys the same variables, reads Routes with the pod's own rights, holds the stats port, and runs
real HAProxy. Like the original, it logs a failed reload and stays up, and
serves on for a while after SIGTERM. With OLD_TEMPLATE set, it also repeats a packaging fault of
2017: HAProxy is told to bind 1936 as well.
"""

import base64
import json
import os
import signal
import ssl
import subprocess
import sys
import threading
import time
import urllib.parse
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ENV = os.environ
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
API_TRUST = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
SOCKET = "/var/lib/router/haproxy.sock"
serving = threading.Event()


class Stats(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/healthz"):
            self.send_response(200 if serving.is_set() else 500)
        else:
            login = f"{ENV['STATS_USERNAME']}:{ENV['STATS_PASSWORD']}".encode()
            known = self.headers["Authorization"] == f"Basic {base64.b64encode(login).decode()}"
            self.send_response(200 if known else 401)
        self.end_headers()

    def log_message(self, *_):
        pass


def listed(path, labels=""):
    query = urllib.parse.urlencode({"labelSelector": labels})
    request = urllib.request.Request(
        f"https://{ENV['KUBERNETES_SERVICE_HOST']}/apis/{path}?{query}",
        headers={"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"},
    )
    with urllib.request.urlopen(request, context=API_TRUST, timeout=10) as response:
        return json.load(response)["items"]


def servers(route, slices):
    service = (route["metadata"]["namespace"], route["spec"]["to"]["name"])
    wanted = route["spec"].get("port", {}).get("targetPort")
    return [
        f"{endpoint['addresses'][0]}:{port['port']}"
        for each in slices
        for header in [each["metadata"]]
        if (header["namespace"], header["labels"]["kubernetes.io/service-name"]) == service
        for port in each["ports"] or ()
        if wanted in (None, port["name"], port["port"])
        for endpoint in each["endpoints"] or ()
        if endpoint["conditions"]["ready"]
    ]


def configuration():
    routes = listed("route.openshift.io/v1/routes", ENV.get("ROUTE_LABELS", ""))
    slices = listed("discovery.k8s.io/v1/endpointslices")
    lines = [
        "global",
        "maxconn 100",
        "nbthread 1",
        f"stats socket {SOCKET} expose-fd listeners level admin",
    ]
    if curves := ENV.get("ROUTER_CURVES"):
        lines.append(f"ssl-default-bind-curves {curves}")
    lines += ["defaults", "mode http"]
    lines += [f"timeout {phase} 10s" for phase in ("connect", "client", "server")]
    lines += [
        "frontend public",
        f"bind :{ENV['ROUTER_SERVICE_HTTP_PORT']}",
        f"bind :{ENV['ROUTER_SERVICE_HTTPS_PORT']} ssl crt default.pem",
        "use_backend %[req.hdr(host),lower]",
    ]
    for route in routes:
        lines.append(f"backend {route['spec']['host']}")
        lines += [f"server s{i} {address}" for i, address in enumerate(servers(route, slices))]
    if ENV.get("OLD_TEMPLATE"):
        lines += ["listen stats", "bind :1936"]
    return "\n".join(lines) + "\n"


def reload_haproxy(text):
    Path("haproxy.cfg").write_text(text)
    pids = Path("haproxy.pid")
    old = ["-x", SOCKET, "-sf", *pids.read_text().split()] if pids.exists() else []
    command = ["haproxy", "-D", "-f", "haproxy.cfg", "-p", pids, *old]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        print(f"error reloading router: exit status {done.returncode}\n{done.stderr}")
    else:
        print("router reloaded")
        serving.set()


def stop(*_):
    time.sleep(int(ENV.get("ROUTER_GRACEFUL_SHUTDOWN_DELAY", "0s").removesuffix("s")))
    sys.exit(0)


def main():
    if sys.argv[1:]:
        sys.exit(f"Error: unknown flag: {sys.argv[1]}")
    signal.signal(signal.SIGTERM, stop)
    address, _, port = ENV["ROUTER_LISTEN_ADDR"].rpartition(":")
    stats = ThreadingHTTPServer((address, int(port)), Stats)
    threading.Thread(target=stats.serve_forever, daemon=True).start()
    folder = Path(ENV["DEFAULT_CERTIFICATE_DIR"])
    Path("default.pem").write_text(
        "".join((folder / n).read_text() for n in ("tls.crt", "tls.key"))
    )
    loaded = None
    while True:
        try:
            if (text := configuration()) != loaded:
                reload_haproxy(loaded := text)
        except OSError as error:
            print(f"cannot read Routes: {error}")
        time.sleep(0.3)


if __name__ == "__main__":
    main()
