"""Says when the Ansible that is installed here is not the one in the operator image."""

import re
from collections.abc import Iterator
from importlib import metadata

from trimtab.tools.check.findings import Finding, Place

_PIN = re.compile(r"ansible-core==(\d+\.\d+)\b.*extra == .image.")


def check_ansible_version(place: Place) -> Iterator[Finding]:
    here = metadata.version("ansible-core")
    # The Containerfile installs the extra `image`, so its pin is the image's version.
    for pin in filter(None, map(_PIN.match, metadata.requires("trimtab") or ())):
        if not here.startswith(f"{pin[1]}."):
            message = (
                f"ansible-core is {here} here and {pin[1]} in Trimtab's image, so a role may"
                " pass in one and fail in the other."
            )
            remedy = (
                f"Run `pip install 'ansible-core=={pin[1]}.*'`, or build the image with"
                f" ANSIBLE_CORE_VERSION={'.'.join(here.split('.')[:2])}."
            )
            yield Finding(place, "warning", "version", message, remedy)
