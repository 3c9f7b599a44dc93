"""Runs a command as if nothing stood between it and its caller."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from kg.model.codes import RunState

_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")
_POLL_SECONDS = 0.1


class Child:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._waiting: list[int] = []

    @contextmanager
    def passing_signals(self) -> Iterator[None]:
        """Within it a signal goes to the command, and so cannot keep the run's end from being recorded."""
        is_main = threading.current_thread() is threading.main_thread()
        numbers = [getattr(signal, name) for name in _PASSED_ON if is_main and hasattr(signal, name)]
        # A signal that the caller ignores, as nohup does, must stay ignored in the command.
        before = {n: signal.signal(n, self._pass_on) for n in numbers if signal.getsignal(n) is not signal.SIG_IGN}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _pass_on(self, number: int, _frame: object) -> None:
        if self._process is None:
            self._waiting.append(number)
        elif not (signal.Signals(number).name in _FROM_KEYBOARD and _has_terminal()):
            self._process.send_signal(number)

    def run(self, command: Sequence[str], environment: Mapping[str, str], meanwhile: Callable[[], None]) -> int:
        """The exit code, or minus the signal that ended the command. As in a shell, 126 says that it cannot start."""
        try:
            self._process = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError:
            return 126
        for number in self._waiting:
            self._process.send_signal(number)
        while True:
            with suppress(subprocess.TimeoutExpired):
                return self._process.wait(_POLL_SECONDS)
            meanwhile()


def _has_terminal() -> bool:
    """A terminal sends Ctrl-C to its whole foreground group, the command included. A second one may mean "abort"."""
    if os.name != "posix":
        return True
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


def state_of(code: int) -> RunState:
    if code in (-signal.SIGINT, -signal.SIGTERM):
        return RunState.CANCELLED
    return RunState.FAILED if code else RunState.SUCCEEDED
