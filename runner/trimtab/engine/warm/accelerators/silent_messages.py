"""Drops the debug messages that nobody would see before ansible-runner prepares an event for each.

Safe because with `ANSIBLE_DEBUG` off, which is fixed when Ansible is imported, they print nothing.
"""

from ansible import constants
from ansible.utils.display import Display


def install() -> None:
    if not constants.DEFAULT_DEBUG:
        # Set on the one instance, since ansible-runner wraps the methods of the class.
        Display().debug = lambda msg, host=None: None
