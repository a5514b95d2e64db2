"""Certificates as people save them, and Secrets that stay the same between runs."""

import base64
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization

from ansible_collections.trimtab.k8s.plugins.module_utils._router import credentials
from ansible_collections.trimtab.k8s.plugins.module_utils._router.certificate import (
    Weakness,
    read_given,
    weaknesses,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from support.router import certificate, router
from trimtab.system.certificates import issue, new_authority

NOW = datetime.now(UTC)
AUTHORITY = new_authority("authority")
SITE = issue(AUTHORITY, "site", hosts=["*.example.test"])
CERT, KEY, CA = (
    pem.decode() for pem in (SITE.certificate_pem, SITE.key_pem, AUTHORITY.certificate_pem)
)
NAMESAKE = new_authority("authority").certificate_pem.decode()
LOCKED_KEY = SITE.key.private_bytes(
    serialization.Encoding.PEM,
    serialization.PrivateFormat.TraditionalOpenSSL,
    serialization.BestAvailableEncryption(b"passphrase"),
).decode()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "  \r").rstrip().encode(),
        lambda text: text.replace("\n", " ").encode(),
        lambda text: f"Bag Attributes\n  subject=Müller\n{text}".encode("latin-1"),
    ],
)
def test_files_give_the_same_pair_however_they_were_saved(tmp_path, saved):
    for name, text in {"certfile": CERT, "keyfile": KEY, "cafile": CA}.items():
        (tmp_path / name).write_bytes(saved(text))
    pair = read_given({path.name: str(path) for path in tmp_path.iterdir()}, NOW)
    assert (pair.chain.decode(), pair.key.decode()) == (CERT + CA, KEY)


def test_a_bundle_is_put_in_order_and_its_key_stays_out_of_the_chain():
    bundle = CA + KEY + CERT
    assert read_given({"cert": bundle, "key": bundle, "ca": CA}, NOW).chain.decode() == CERT + CA


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"cert": CERT}, "keyfile .* is missing"),
        ({"cert": CERT, "key": AUTHORITY.key_pem.decode()}, "not the key of .* CN=site"),
        ({"cert": KEY, "key": KEY}, "certificate.cert: it holds no certificate"),
        ({"cert": CERT, "key": CERT}, "certificate.key: it holds no private key"),
        ({"cert": CERT[:100] + CERT[150:], "key": KEY}, "certificate 1 is damaged"),
        ({"cert": CERT, "key": KEY[:50] + KEY[90:]}, "key is damaged"),
        ({"cert": CERT, "key": LOCKED_KEY}, "passphrase"),
        ({"cert": CERT, "key": KEY, "ca": NAMESAKE}, "certificate.ca: the chain does not match"),
        ({"cert": CERT + certificate()["cert"], "key": KEY}, "issued by CN=authority"),
        ({"certfile": "/nonexistent.crt", "key": KEY}, r"certfile \(/nonexistent.crt\): No such"),
    ],
    ids=range(10),
)
def test_a_bad_certificate_is_refused(option, message):
    with pytest.raises(InputError, match=message):
        read_given(option, NOW)


def test_a_bundle_may_hold_more_roots_than_its_own():
    assert read_given({"cert": CERT, "key": KEY, "ca": NAMESAKE + CA}, NOW)


def test_a_short_key_is_weak_and_so_is_sha1_except_on_a_root(tmp_path):
    def found(**option):
        return [weakness for weakness, _text in weaknesses(read_given(option, NOW))]

    def signed_with_sha1(*arguments):  # which `cryptography` no longer does
        command = ["openssl", "req", "-x509", "-sha1", "-key", "key", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    (tmp_path / "key").write_text(KEY)
    (tmp_path / "root").write_text(root := signed_with_sha1("-subj", "/CN=root"))
    leaf = signed_with_sha1("-subj", "/CN=leaf", "-CA", "root", "-CAkey", "key")
    assert found(cert=root, key=KEY) == []
    assert found(cert=leaf, key=KEY, ca=root) == [Weakness.SIGNATURE]
    assert found(**certificate(bits=1024)) == [Weakness.KEY]


def test_an_expired_certificate_is_refused():
    data = credentials.certificate_secret(router(domain="example.test"), None, None, NOW)["data"]
    cert, key = (base64.b64decode(data[name]).decode() for name in ("tls.crt", "tls.key"))
    with pytest.raises(InputError, match="expired on"):
        read_given({"cert": cert, "key": key}, NOW + timedelta(days=4000))


def test_a_generated_certificate_is_kept_until_its_last_month_or_a_new_domain():
    def secret(live, days=0, domain="example.test"):
        now = NOW + timedelta(days=days)
        return credentials.certificate_secret(router(domain=domain), None, live, now)

    first = secret(None)
    assert secret(first, days=690) == first
    assert secret(first, days=710)["data"] != first["data"]
    assert secret(first, domain="other.test")["data"] != first["data"]


def test_a_supplied_certificate_is_never_replaced_by_a_generated_one():
    pair = read_given({"cert": CERT, "key": KEY}, NOW)
    supplied = credentials.certificate_secret(router(), pair, None, NOW)
    assert credentials.certificate_secret(router(), None, supplied, NOW) is None


def test_stats_credentials_change_only_when_asked_to():
    first = credentials.stats_secret(router(), None, None, None)
    assert credentials.stats_secret(router(), None, None, first) == first
    assert credentials.stats_secret(router(), None, None, None)["data"] != first["data"]
    renamed = credentials.stats_secret(router(), "monitor", None, first)
    assert renamed["data"]["password"] == first["data"]["password"]
    assert renamed["metadata"]["annotations"] != first["metadata"]["annotations"]


@pytest.mark.parametrize("login", [("a:b", None), (None, "two words"), (None, "x\nbind :1")])
def test_a_login_that_would_break_haproxys_configuration_is_refused(login):
    with pytest.raises(InputError, match="stats_"):
        credentials.check_stats_login(*login)
