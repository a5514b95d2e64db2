"""Turns a fork of the fork server into the `ansible-playbook` process of one job."""

import atexit
import contextlib
import gc
import io
import multiprocessing
import os
import secrets
import sys
import tempfile
import threading
import traceback
from collections.abc import Mapping

import ansible.utils.vars
from ansible import constants
from ansible.cli import playbook

from trimtab.engine.warm import kube_state
from trimtab.engine.warm.accelerators import module_host
from trimtab.engine.warm.settings import PER_JOB_SETTINGS

_FILE_TYPES = frozenset({io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom})


def main(command: list[str], environment: Mapping[str, str], directory: str) -> int:
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = list(command)
    _redo_what_imports_did()
    # A run is short and makes few cycles, so collecting at Python's usual pace is wasted time.
    gc.set_threshold(50_000, 20, 100)
    try:
        playbook.main()
        code: object = 0
    except SystemExit as stop:
        code = stop.code or 0
    except BaseException:
        code = traceback.format_exc()
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    module_host.dismiss_residents()
    _shut_down()
    return int(code)


def _redo_what_imports_did() -> None:
    tempfile.tempdir = None
    for setting in PER_JOB_SETTINGS.values():
        value = constants.config.get_config_value(setting, variables=vars(constants))
        setattr(constants, setting, value)
    ansible.utils.vars.random_int = secrets.token_hex(4)  # part of every task's UUID
    multiprocessing.current_process().authkey = secrets.token_bytes(32)
    kube_state.adopt_environment()


def _shut_down() -> None:
    """Do the parts of Python's exit that plugins can notice, and skip freeing every object."""
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(timeout=10)
    atexit._run_exitfuncs()
    left_open = [each for each in gc.get_objects() if type(each) in _FILE_TYPES]
    for file in (*left_open, sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            file.flush()
