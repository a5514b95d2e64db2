# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The types of router."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from .._rules.errors import InputError
from .._rules.objects import Object
from . import ports
from .haproxy.program import HAProxy
from .model import Program
from .traefik.program import Traefik

PROGRAMS: dict[str, Program] = {each.type: each for each in (HAProxy(), Traefik())}


def program_in(container: Object) -> Program | None:
    return next((each for each in PROGRAMS.values() if each.recognises(container)), None)


def claims(pod: Object) -> list[ports.Claim]:
    """Return what any pod takes on its node, whichever router it may hold."""
    return ports.claims(pod, _listeners)


def _listeners(container: Object) -> Sequence[ports.Listener]:
    with suppress(InputError):  # It cannot start, so it binds nothing.
        if program := program_in(container):
            return program.listeners(container)
    return ()
