"""On generated kubeconfigs, both halves reach the server that kubectl does, as the same user."""

import base64
import json
import os
import random
import subprocess
from collections import Counter

import pytest
import yaml

from support import halves
from support.waiting import eventually

pytestmark = pytest.mark.slow

CASES = int(os.environ.get("TRIMTAB_TEST_KUBECONFIGS", 80))
V1 = "client.authentication.k8s.io/v1"
NAMES = ["a", "b", "c"]
# It answers with the file that its first argument or $ANSWER names.
PLUGIN = '#!/bin/sh\nexec cat "${1:-$ANSWER}"\n'


class Site:
    """One cluster, and all that a kubeconfig can hold to use it."""

    def __init__(self, cluster):
        self.server = cluster.server
        self.ca, self.certificate, self.key = (
            cluster.kubeconfig.with_name(name).read_bytes()
            for name in ("ca.crt", "admin.crt", "admin.key")
        )
        namespace = cluster.new_namespace()
        accounts = [cluster.new_account(namespace) for _ in range(3)]
        for account in accounts[:2]:
            rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["impersonate"]}
            cluster.grant(account, [rule])
        self.tokens = [cluster.token(account) for account in accounts]
        last = f"--as=system:serviceaccount:{namespace}:{accounts[1]['metadata']['name']}"
        eventually(lambda: cluster.kubectl("auth", "can-i", "impersonate", "users", last))


class Generator:
    def __init__(self, seed, sites, directory):
        self.random, self.sites, self.directory = random.Random(seed), sites, directory
        self.home = self.random.choice(sites)
        self.count = 0

    def chance(self, probability):
        return self.random.random() < probability

    def environment(self):
        paths = [self.write_file(number) for number in range(self.random.choice([1, 2, 2, 3]))]
        (self.directory / "empty").write_text(self.random.choice(["", "\n", "# nothing\n", "{}"]))
        for extra in (self.directory / "missing", self.directory / "empty", "", paths[-1]):
            if self.chance(0.2):
                paths.insert(self.random.randint(0, len(paths)), extra)
        return {"KUBECONFIG": os.pathsep.join(map(str, paths)), "HOME": str(self.directory)}

    def write_file(self, number):
        self.folder = self.directory / f"folder {number}"
        self.folder.mkdir(parents=True)
        config = {"apiVersion": "v1", "kind": "Config"} if self.chance(0.7) else {}
        for sort in ("cluster", "user", "context"):
            names = [name for name in NAMES if self.chance(0.8)]
            names += names[:1] * self.chance(0.01)
            config[f"{sort}s"] = [{"name": n, sort: getattr(self, sort)()} for n in names] or None
        if self.chance(0.85):
            config["current-context"] = self.random.choice([*NAMES, *NAMES, ""])
        text = json.dumps(config, indent=1) if self.chance(0.3) else yaml.safe_dump(config)
        text += "\n---\ncurrent-context: ignored\n" * (text[0] != "{" and self.chance(0.1))
        encoding = self.random.choice(["utf-8"] * 4 + ["utf-8-sig", "utf-16"])
        path = self.folder / "config"
        path.write_text(text, encoding, newline=self.random.choice(["\n", "\r\n"]))
        return path

    def site(self):
        """Mostly one site, or few combinations of a cluster and a user would work."""
        return self.home if self.chance(0.85) else self.random.choice(self.sites)

    def file(self, content):
        self.count += 1
        path = self.folder / f"file-{self.count}"
        path.write_bytes(content)
        path.chmod(0o700)
        ways = [str(path), f"./{path.name}", f"../{self.folder.name}/{path.name}"]
        return self.random.choice(ways) if self.chance(0.98) else "./absent"

    def file_or_data(self, name, content):
        both = {name: self.file(content), f"{name}-data": base64.encodebytes(content).decode()}
        return both if self.chance(0.02) else dict([self.random.choice(list(both.items()))])

    def context(self):
        return {"cluster": self.random.choice(NAMES), "user": self.random.choice(NAMES)}

    def cluster(self):
        site = self.site()
        ways = [site.server, f"{site.server}/", site.server.replace("127.0.0.1", "localhost")]
        fields = {"server": self.random.choice(ways * 8 + [site.server.removeprefix("https://")])}
        if insecure := self.chance(0.15):
            fields["insecure-skip-tls-verify"] = True
        if self.chance(0.2 if insecure else 0.97):
            bundle = self.random.choice([site.ca, "# Übrig\n".encode() + self.site().ca + site.ca])
            fields |= self.file_or_data("certificate-authority", bundle)
        for name, values in {
            "tls-server-name": ["localhost", "localhost", "wrong.invalid"],
            "disable-compression": [True, False],
            "no-such-field": ["ignored"],
        }.items():
            if self.chance(0.1):
                fields[name] = self.random.choice(values)
        return fields

    def user(self):
        site, fields = self.site(), {}
        ways = [self.token, self.token_file, self.certificate, self.plugin]
        for way in self.random.sample(ways, self.random.choice([1, 1, 2])):
            fields |= way(site)
        if self.chance(0.02):
            fields |= {"username": "name", "password": "secret"}
        if impersonates := self.chance(0.3):
            fields["as"] = self.random.choice(["visitor", "Zoë Müller"])
        for name, value in {
            "as-uid": "1234",
            "as-groups": ["one", "two, three"],
            "as-user-extra": {"example.com/50% scope": ["read", "write"]},
        }.items():
            if self.chance(0.5 if impersonates else 0.01):
                fields[name] = value
        return fields

    def token(self, site):
        return {"token": self.random.choice(site.tokens)}

    def token_file(self, site):
        token = self.random.choice([*site.tokens * 5, ""]) + self.random.choice(["", "\n", "\r\n"])
        return {"tokenFile": self.file(token.encode())}

    def certificate(self, site):
        key = self.file_or_data("client-key", self.site().key) if self.chance(0.97) else {}
        return self.file_or_data("client-certificate", site.certificate) | key

    def plugin(self, site):
        version = self.random.choice([V1, f"{V1}beta1"] * 10 + [f"{V1}alpha1"])
        pair = {
            "clientCertificateData": site.certificate.decode(),
            "clientKeyData": site.key.decode(),
        }
        status = self.random.choice([self.token(site)] * 8 + [pair] * 4 + [{}])
        if self.chance(0.3):
            status = status | {"expirationTimestamp": "2999-01-01T00:00:00Z"}
        told = version if self.chance(0.95) else V1
        answer = {"kind": "ExecCredential", "apiVersion": told, "status": status}
        path = str(self.folder / self.file(json.dumps(answer).encode()))
        config = {"apiVersion": version, "command": self.file(PLUGIN.encode())}
        config |= self.random.choice(
            [{"args": [path]}, {"env": [{"name": "ANSWER", "value": path}]}]
        )
        if version == V1 or self.chance(0.5):
            config["interactiveMode"] = self.random.choice(
                ["Never", "IfAvailable"] * 8 + ["Always"]
            )
        return {"exec": config}


def address(versions):
    return versions["serverAddressByClientCIDRs"][0]["serverAddress"]


def by_kubectl(program, environment):
    def ask(*arguments):
        done = subprocess.run(
            [program, *arguments],
            env={"PATH": os.environ["PATH"], **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=300,
        )
        return None if done.returncode else json.loads(done.stdout)

    review = ask("auth", "whoami", "--output=json")
    return review and (address(ask("get", "--raw", "/api")), review["status"]["userInfo"])


def by_half(half, environment):
    try:
        with half(environment) as request:
            return address(request("GET", "/api")), halves.whoami(request)
    except halves.FAILURES as error:
        print(half.__name__, "refuses:", error)
        return None


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_generated_kubeconfigs(cluster, other_cluster, tmp_path):
    sites, outcomes = [Site(cluster), Site(other_cluster)], Counter()
    for seed in range(CASES):
        environment = Generator(seed, sites, tmp_path / str(seed)).environment()
        # With no cluster, kubectl would try this in place of localhost:8080.
        expected = by_kubectl(
            cluster.kubectl_path, environment | {"KUBERNETES_MASTER": "http://127.0.0.1:0"}
        )
        for half in (halves.collection, halves.runner):
            assert by_half(half, environment) == expected, (half.__name__, environment)
        outcomes[expected and expected[0]] += 1
    print(outcomes)
    assert len(outcomes) == 3 and min(outcomes.values()) > CASES // 10
