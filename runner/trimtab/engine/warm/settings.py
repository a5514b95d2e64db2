"""Which of a job's settings a process that has already imported Ansible can still take on."""

import re

PER_JOB_SETTINGS = {
    "ANSIBLE_CACHE_PLUGIN_CONNECTION": "CACHE_PLUGIN_CONNECTION",
    "ANSIBLE_LOCAL_TEMP": "DEFAULT_LOCAL_TMP",
    "ANSIBLE_ROLES_PATH": "DEFAULT_ROLES_PATH",
}
"""Ansible's name for each environment variable that a play reads again."""

READ_AT_START = re.compile(
    r"_?ANSIBLE_|PYTHON|LD_|LC_|OPENSSL_|(LANG|LANGUAGE|HOME|TERM|TZ|NO_COLOR|ENABLE_TURBO_MODE)$"
)
"""Environment variables that a process which is already running would miss."""
