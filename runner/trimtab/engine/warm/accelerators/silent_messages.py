"""Drops the debug messages that nobody would see before ansible-runner prepares an event for each.

Safe because with `ANSIBLE_DEBUG` off, which is fixed when Ansible is imported, they print nothing.
"""

from ansible import constants
from ansible.utils.display import Display

from trimtab.engine.patching import require


def install() -> None:
    require(Display, "debug")
    if not constants.DEFAULT_DEBUG:
        # Set on the one instance, since ansible-runner wraps the methods of the class.
        Display().debug = lambda msg, host=None: None
