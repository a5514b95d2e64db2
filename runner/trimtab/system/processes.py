"""Process duties that the standard library has no words for."""

import ctypes
import os
import signal

_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None, use_errno=True)


def die_with_parent() -> None:
    """Have the kernel kill this process when the thread that started it ends."""
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def act_as_init() -> None:
    """Fork. The child returns and is the runner; PID 1 only passes on signals and reaps orphans."""
    passed_on = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT}
    signal.pthread_sigmask(signal.SIG_BLOCK, {*passed_on, signal.SIGCHLD})
    if not (runner := os.fork()):
        os.setsid()  # or a terminal's Ctrl-C would arrive twice, and count as two
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        return
    while True:
        if (number := signal.sigwait({*passed_on, signal.SIGCHLD})) in passed_on:
            os.kill(runner, number)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == runner:
                code = os.waitstatus_to_exitcode(ended[1])
                os._exit(code if code >= 0 else 128 - code)
