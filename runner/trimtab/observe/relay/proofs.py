"""How callers and replicas show who they are, without any of them handing over a credential.

A viewer may hold a token, a client certificate or a plugin, and only the API server can judge all
of those. So the API server does the judging: a viewer reads the resource, and proves to the replica
that it knows all of it, with its random UID and current resourceVersion. The replica proves the
same in return. A peer signs with the key of the certificate in its Lease.

Each proof covers the called replica's certificate and passcode, so it is of no use elsewhere, nor
for long.
"""

import hashlib
import hmac
import json
from typing import Literal

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from trimtab.model.objects import Object
from trimtab.observe.relay.wire import Question

_SIGNATURE = ec.ECDSA(hashes.SHA256())


def of_reading(
    side: Literal["viewer", "replica"], resource: Object, fingerprint: bytes, passcode: str
) -> str:
    known = json.dumps([side, fingerprint.hex(), resource], sort_keys=True, separators=(",", ":"))
    return hmac.new(passcode.encode(), known.encode(), hashlib.sha256).hexdigest()


def of_knowing(
    side: Literal["viewer", "replica"], uid: str, fingerprint: bytes, passcode: str
) -> str:
    """A lesser proof, for the row of a survey. A replica checks it without asking the server."""
    return of_reading(side, {"uid": uid}, fingerprint, passcode)[:40]


def same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode(errors="replace"))


def sign(key: ec.EllipticCurvePrivateKey, question: Question, fingerprint: bytes) -> str:
    return key.sign(_claim(question, fingerprint), _SIGNATURE).hex()


def is_signed(certificate: str, question: Question, fingerprint: bytes) -> bool:
    try:
        key = x509.load_pem_x509_certificate(certificate.encode()).public_key()
        if not isinstance(key, ec.EllipticCurvePublicKey):
            return False
        key.verify(bytes.fromhex(question.proof), _claim(question, fingerprint), _SIGNATURE)
    except (InvalidSignature, UnsupportedAlgorithm, ValueError):
        return False
    return True


def _claim(question: Question, fingerprint: bytes) -> bytes:
    parts = ["peer", fingerprint.hex(), question.passcode, question.peer, question.uid]
    return json.dumps([*parts, question.key]).encode()
