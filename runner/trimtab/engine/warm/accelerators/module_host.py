"""The process in which `direct_modules` runs a module: a fork that has stopped being a controller.

It is a process of its own so that a module's environment, working directory, output and death stay
apart from the play, as they ordinarily do. For modules that may follow one another it stays until
the run ends, which saves importing them again. Each module starts with the
`shared_state` put back.
"""

import atexit
import contextlib
import os
import runpy
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple

from ansible.module_utils import basic
from ansible.module_utils.common import warnings as module_warnings
from ansible.utils.display import Display

from trimtab.engine.jobs import processes
from trimtab.engine.patching import CORE
from trimtab.engine.warm import kube_state, shared_state
from trimtab.engine.warm.descriptors import anonymous_file, read_all, reopen_standard_streams
from trimtab.engine.warm.freshness import Imports

_MAX_RESIDENTS = 2


class Request(NamedTuple):
    module: str
    arguments: str
    profile: str
    directory: str
    secrets: frozenset[str] | None
    """Those in the arguments, for the versions of Ansible that have a module mask them."""


class _Stale(Exception):
    """A resident has declined a request, because a fresh process would behave differently."""


class _Host:
    def __init__(self, environment: Mapping[str, str], serve: Callable[[Connection], int]) -> None:
        self._outputs = anonymous_file("stdout"), anonymous_file("stderr")
        self._pipe, theirs = Pipe()
        self.alive = True

        def become_host() -> int:
            self._pipe.close()
            _become_module_process(environment, self._outputs)
            with contextlib.suppress(EOFError, ConnectionError):
                return serve(theirs)
            return 0

        with Display()._lock:
            self._pid = processes.fork(become_host)
        theirs.close()

    def call(self, request: Request) -> tuple[int, str, str]:
        try:
            self._pipe.send(request)
            code = self._pipe.recv()
        except (EOFError, ConnectionError):
            code = self._wait()
            code = 128 - code if code < 0 else code  # as the shell would report a signal
        if code is None:
            raise _Stale
        stdout, stderr = (read_all(o).decode(errors="surrogateescape") for o in self._outputs)
        for output in self._outputs:
            os.ftruncate(output, 0)
            os.lseek(output, 0, os.SEEK_SET)
        return code, stdout, stderr

    def has_died_idle(self) -> bool:
        return self._pipe.poll()  # nothing else comes unasked

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)

    def end(self) -> None:
        if self.alive:
            self.kill()
            self._wait()
        self.disown()

    def disown(self) -> None:
        self._pipe.close()
        for output in self._outputs:
            os.close(output)

    def _wait(self) -> int:
        self.alive = False
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


_residents: dict[frozenset[tuple[str, str]], _Host] = {}
"""By their whole environment, since a callback plugin may change the play's."""


def expect(module: str, directory: str) -> None:
    """Unless there is a resident, start one that imports a module, and do not wait for it."""

    def import_and_serve(pipe: Connection) -> int:
        imports = Imports(directory)
        if _imports_quietly(module, directory):
            return _serve(pipe, imports)
        pipe.recv()
        return _decline(pipe)

    if not _residents:
        with contextlib.suppress(OSError):  # the task will meet the same trouble, and report it
            _residents[frozenset(os.environ.items())] = _Host({}, import_and_serve)


def run(request: Request, environment: Mapping[str, str], stays: bool) -> tuple[int, str, str]:
    """Give the module's exit code, stdout and stderr."""
    key = frozenset({**os.environ, **environment}.items())

    def ask(host: _Host) -> tuple[int, str, str]:
        try:
            answer = host.call(request)
        except BaseException:  # such as the task's timeout
            host.end()
            raise
        if stays and host.alive:
            _residents[key] = host
            if len(_residents) > _MAX_RESIDENTS:
                _residents.pop(next(iter(_residents))).end()
        else:
            host.end()
        return answer

    if stays and (resident := _residents.pop(key, None)):
        if resident.has_died_idle():
            resident.end()
        else:
            with contextlib.suppress(_Stale):
                return ask(resident)
    return ask(_Host(environment, _serve if stays else _serve_once))


def dismiss_residents() -> None:
    """Have them end beside the play and not after it. The keeper waits for them."""
    for host in _residents.values():
        host.kill()


def _disown_residents() -> None:
    while _residents:
        _residents.popitem()[1].disown()


os.register_at_fork(after_in_child=_disown_residents)


def _become_module_process(environment: Mapping[str, str], outputs: tuple[int, int]) -> None:
    for number, descriptor in enumerate((os.open(os.devnull, os.O_RDONLY), *outputs)):
        os.dup2(descriptor, number)
    reopen_standard_streams()
    shared_state.as_new_interpreter()
    os.environ.update(environment)
    kube_state.adopt_environment()
    kube_state.drop_clients()  # those of the task's lookups
    if CORE >= (2, 19):
        from ansible.module_utils import _internal

        _internal.is_controller = False
        _internal._traceback._is_traceback_enabled = (
            _internal._traceback._is_module_traceback_enabled
        )


def _serve(pipe: Connection, imports: Imports | None = None) -> int:
    while True:
        # The state is noted and put back between two requests, when the play does not wait.
        with shared_state.undone(shared_state.everything()):
            request = pipe.recv()
            directory = request.directory
            if imports and not (imports.hold_for(directory) and kube_state.can_drop_clients()):
                return _decline(pipe)
            imports = imports or Imports(directory)
            with kube_state.one_task():
                _answer(pipe, _run_module(request))


def _decline(pipe: Connection) -> int:
    pipe.send(None)
    return 0


def _serve_once(pipe: Connection) -> int:
    code = _run_module(pipe.recv())
    atexit._run_exitfuncs()
    _answer(pipe, code)
    return 0


def _answer(pipe: Connection, code: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    pipe.send(code)


def _imports_quietly(module: str, directory: str) -> bool:
    """A warning or an error belongs in a task's result, so the task must import it again."""
    try:
        _begin_in(directory)
        with shared_state.undone(shared_state.everything()):
            runpy.run_module(module)
    except BaseException:
        return False
    return not (module_warnings._global_warnings or module_warnings._global_deprecations)


def _begin_in(directory: str) -> None:
    module_warnings._global_warnings.clear()
    module_warnings._global_deprecations.clear()
    os.chdir(directory)
    os.environ["PWD"] = directory


def _run_module(request: Request) -> int:
    try:
        _begin_in(request.directory)
        _start(request)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    return 1


def _start(request: Request) -> None:
    """Do what the script that Ansible would have built does, once it has unpacked itself."""
    arguments = request.arguments.encode()
    if CORE < (2, 19):
        basic._ANSIBLE_ARGS = arguments
        names = {"_module_fqn": request.module, "_modlib_path": ""}
        runpy.run_module(request.module, names, "__main__", alter_sys=True)
        print('{"msg": "New-style module did not handle its own exit", "failed": true}')
        return
    from ansible.module_utils._internal import _traceback
    from ansible.module_utils._internal._ansiballz import _loader

    _traceback._module_tracebacks_enabled_events = None
    secrets = {} if request.secrets is None else {"secrets": request.secrets}
    _loader.run_module(
        json_params=arguments,
        profile=request.profile,
        module_fqn=request.module,
        modlib_path="",
        extensions={},
        **secrets,
    )
