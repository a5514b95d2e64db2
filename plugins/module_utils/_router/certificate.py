# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The router's default certificate: checked when it is given, signed here when it is not."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import missing_required_lib

from .._rules.errors import Error, InputError
from .._rules.objects import some_of
from .._rules.text import as_text

try:
    from cryptography import x509
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec, rsa
    from cryptography.x509.oid import ExtendedKeyUsageOID
except ImportError:
    HAS_CRYPTOGRAPHY = False
else:
    HAS_CRYPTOGRAPHY = True

_LIFETIME = timedelta(days=730)
_RENEWAL = timedelta(days=30)
_PEM_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END \1-----", re.DOTALL)


class Weakness(Enum):
    """What OpenSSL 3 refuses to load, at the security level that current images set."""

    KEY = auto()
    SIGNATURE = auto()


@dataclass(frozen=True)
class KeyPair:
    """Clean PEM: the chain, leaf first, and the key."""

    chain: bytes
    key: bytes
    expires: datetime

    def expires_soon(self, now: datetime) -> bool:
        return self.expires - now < _RENEWAL


@dataclass(frozen=True)
class Source:
    text: str
    origin: str


def read_given(option: Mapping[str, Any] | None, now: datetime) -> KeyPair | None:
    """Return the pair that the option `certificate` describes, or None if it is empty."""
    cert, key, ca = (_source(option or {}, name) for name in ("cert", "key", "ca"))
    if not (cert or key or ca):
        return None
    if not cert or not key:
        missing = "key" if cert else "cert"
        raise InputError(f"certificate: {missing}file (or {missing}) is missing")
    return checked(cert, key, ca, now)


def checked(cert: Source, key: Source, ca: Source | None, now: datetime) -> KeyPair:
    _require_library()
    private_key = _private_key(key)
    chain = _certificates(cert)
    leaf = _leaf(chain, private_key, cert, key)
    if leaf.not_valid_after_utc < now:
        raise InputError(f"{cert.origin}: it expired on {leaf.not_valid_after_utc:%Y-%m-%d}")
    # HAProxy wants the leaf first, wherever the file had it.
    chain = [*dict.fromkeys([leaf, *chain, *(_certificates(ca) if ca else ())])]
    _check_chain(chain, (ca or cert).origin)
    return _pair(chain, private_key)


def as_loaded(cert: Source, key: Source) -> KeyPair | None:
    """Return a pair as a router loads it, which minds neither its dates nor its chain.

    What cannot be read here is left to the router to judge.
    """
    if not HAS_CRYPTOGRAPHY:
        return None
    try:
        private_key, chain = _private_key(key), _certificates(cert)
    except InputError:
        return None
    _leaf(chain, private_key, cert, key)
    return _pair(chain, private_key)


def weaknesses(pair: KeyPair) -> Iterator[tuple[Weakness, str]]:
    for each in x509.load_pem_x509_certificates(pair.chain):
        key, subject = each.public_key(), each.subject.rfc4514_string()
        needed = 224 if isinstance(key, ec.EllipticCurvePublicKey) else 2048
        if (bits := getattr(key, "key_size", needed)) < needed:
            text = f"the key of {subject} is too weak: {bits} bits, not {needed} or more"
            yield Weakness.KEY, text
        if (digest := _broken_digest(each)) and not _is_root(each):
            text = f"{subject} is signed with {digest}, as only a root may be. Have it issued anew"
            yield Weakness.SIGNATURE, text


def self_signed(names: Sequence[str], now: datetime) -> KeyPair:
    _require_library()
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, names[0][:64])])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .sign(key, hashes.SHA256())
    )
    return _pair([certificate], key)


def _leaf(
    chain: Sequence[x509.Certificate], private_key: Any, cert: Source, key: Source
) -> x509.Certificate:
    for each in chain:
        if each.public_key() == private_key.public_key():
            return each
    raise InputError(
        f"{key.origin}: this is not the key of {cert.origin}, "
        f"whose subject is {chain[0].subject.rfc4514_string()}"
    )


def _check_chain(chain: Sequence[x509.Certificate], origin: str) -> None:
    """A chain may stop short of its root, and a bundle may hold more than the way to the root."""
    top, *rest = chain
    while not _is_root(top) and (issuer := next((c for c in rest if _issued(c, top)), None)):
        rest.remove(top := issuer)
    if rest and (top is chain[0] or not _is_root(top)):
        raise InputError(
            f"{origin}: the chain does not match: {top.subject.rfc4514_string()} was issued by "
            f"{top.issuer.rfc4514_string()}, and not with the key of "
            + some_of([each.subject.rfc4514_string() for each in rest])
        )


def _issued(issuer: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except InvalidSignature:
        return False
    except (ValueError, TypeError, UnsupportedAlgorithm):  # The names are all there is to go by.
        return certificate.issuer == issuer.subject
    return True


def _is_root(certificate: x509.Certificate) -> bool:
    return _issued(certificate, certificate)


def _broken_digest(certificate: x509.Certificate) -> str:
    try:
        digest = certificate.signature_hash_algorithm
    except UnsupportedAlgorithm:
        return ""
    return {"sha1": "SHA-1", "md5": "MD5"}.get(digest.name, "") if digest else ""


def _require_library() -> None:
    if not HAS_CRYPTOGRAPHY:
        raise Error(missing_required_lib("cryptography>=42"))


def _source(option: Mapping[str, Any], name: str) -> Source | None:
    if option.get(name):
        return Source(option[name], f"certificate.{name}")
    if not (path := option.get(f"{name}file")):
        return None
    origin = f"certificate.{name}file ({path})"
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{origin}: {error.strerror}") from None
    return Source(as_text(content, "replace"), origin)


def _blocks(source: Source, label: str) -> list[bytes]:
    """Return the PEM blocks of one kind, whatever became of their line ends and indentation."""
    blocks = [
        f"-----BEGIN {kind}-----\n{''.join(body.split())}\n-----END {kind}-----\n".encode()
        for kind, body in _PEM_BLOCK.findall(source.text.replace("\\n", "\n"))
        if kind.endswith(label)
    ]
    if not blocks:
        raise InputError(
            f"{source.origin}: it holds no {label.lower()} in PEM form, "
            f"between -----BEGIN {label}----- and -----END {label}-----"
        )
    return blocks


def _certificates(source: Source) -> list[x509.Certificate]:
    chain = []
    for number, block in enumerate(_blocks(source, "CERTIFICATE"), start=1):
        try:
            chain.append(x509.load_pem_x509_certificate(block))
        except (ValueError, x509.InvalidVersion):
            raise InputError(f"{source.origin}: certificate {number} is damaged") from None
    return chain


def _private_key(source: Source) -> Any:
    if re.search("BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED", source.text):
        raise InputError(
            f"{source.origin}: the key has a passphrase, which the router cannot ask for. "
            "Remove it with `openssl pkey`"
        )
    try:
        return serialization.load_pem_private_key(_blocks(source, "PRIVATE KEY")[0], None)
    except (ValueError, UnsupportedAlgorithm):
        raise InputError(f"{source.origin}: the key is damaged, or of an unknown type") from None


def _pair(chain: Sequence[x509.Certificate], key: Any) -> KeyPair:
    pem = serialization.Encoding.PEM
    # Old routers do not know PKCS #8, but only RSA and EC keys have the older form.
    older_form = hasattr(key, "private_numbers")
    form = serialization.PrivateFormat
    return KeyPair(
        b"".join(certificate.public_bytes(pem) for certificate in chain),
        key.private_bytes(
            pem, form.TraditionalOpenSSL if older_form else form.PKCS8, serialization.NoEncryption()
        ),
        chain[0].not_valid_after_utc,
    )
