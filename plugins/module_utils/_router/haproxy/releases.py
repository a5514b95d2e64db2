# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Since which OpenShift release the router has each feature."""

from __future__ import annotations

import re
from enum import Enum, auto


class Feature(Enum):
    METRICS_TLS = auto()
    STATUS_SWITCH = auto()
    READY_PATH = auto()
    STRONG_KEYS_ONLY = auto()
    TLS_VERSIONS = auto()
    NO_IMPLIED_SERVICE_CA = auto()
    ENDPOINT_SLICES = auto()
    CERTIFICATE_RELOAD = auto()
    CIPHER_SUITES = auto()
    UNIX_SOCKETS = auto()
    DOMAIN = auto()
    OPENSSL_3 = auto()  # It refuses SHA-1, and lacks RC4, SEED and IDEA.


_SINCE = {
    Feature.METRICS_TLS: (3, 7),
    Feature.STATUS_SWITCH: (3, 11),
    Feature.READY_PATH: (3, 11),
    Feature.STRONG_KEYS_ONLY: (4, 0),
    Feature.TLS_VERSIONS: (4, 1),
    Feature.NO_IMPLIED_SERVICE_CA: (4, 5),
    Feature.ENDPOINT_SLICES: (4, 6),
    Feature.CERTIFICATE_RELOAD: (4, 9),
    Feature.CIPHER_SUITES: (4, 9),
    Feature.UNIX_SOCKETS: (4, 10),
    Feature.DOMAIN: (4, 11),
    Feature.OPENSSL_3: (4, 16),
}


def has(image: str, feature: Feature) -> bool:
    """Go by the image's tag. One that names no release counts as current."""
    match = re.search(r":v?([34])\.(\d+)[^/:]*$", image.partition("@")[0])
    return match is None or (int(match[1]), int(match[2])) >= _SINCE[feature]
