"""Finding the daemon. The program knows where it listens, and when it may be started or replaced."""

import json
import os
import shutil
import site
import subprocess
import sysconfig
import threading
import time
from dataclasses import dataclass
from typing import Literal

from ._wire import decode
from .errors import DaemonError

StrPath = str | os.PathLike[str]
Mode = Literal["start", "reconnect", "replace"]
"""`start` may always start a daemon. `reconnect` does so only after a crash."""

_FLAGS: dict[Mode, list[str]] = {"start": [], "reconnect": ["--reconnect"], "replace": ["--replace-older"]}


@dataclass(frozen=True, kw_only=True)
class DaemonInfo:
    """The daemon that answers."""

    socket: str
    version: str
    api_level: int
    outdated: bool
    """Whether it lacks something that this client's program has."""


class Daemon:
    def __init__(self, program: StrPath | None, home: StrPath | None) -> None:
        # Resolved now, as this process may change its folder.
        program = os.fspath(program or os.environ.get("TASKWARD_BIN") or _installed_program() or "taskward")
        self._program = os.path.abspath(program) if os.sep in program else program
        home = home or os.environ.get("TASKWARD_HOME")
        self._home = {"TASKWARD_HOME": os.path.abspath(home)} if home else {}
        self._lock = threading.Lock()
        self._last: dict[Mode, tuple[float, DaemonInfo | DaemonError]] = {}
        self.info: DaemonInfo | None = None
        """As it was last found."""

    def ensure(self, mode: Mode, asked_at: float) -> DaemonInfo:
        """Returns once a daemon answers. All who asked before a run of the program ended share that run."""
        with self._lock:
            if mode not in self._last or self._last[mode][0] <= asked_at:
                outcome: DaemonInfo | DaemonError
                try:
                    outcome = self.info = self._run(mode)
                except DaemonError as error:
                    outcome = error
                self._last[mode] = (time.monotonic(), outcome)
            _, outcome = self._last[mode]
        if isinstance(outcome, DaemonError):
            raise outcome
        return outcome

    def _run(self, mode: Mode) -> DaemonInfo:
        command, env = [self._program, "ensure-daemon", *_FLAGS[mode]], {**os.environ, **self._home}
        try:
            ran = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except OSError as error:
            advice = "install Taskward, or name its program in TASKWARD_BIN"
            raise DaemonError(f"cannot run {self._program} ({error.strerror}); {advice}") from error
        try:
            return decode(DaemonInfo, json.loads(ran.stdout))
        except (ValueError, TypeError):
            why = ran.stderr.decode(errors="replace").strip().removeprefix("error: ")
            raise DaemonError(why or f"{self._program} is not Taskward's program; check TASKWARD_BIN") from None


def _installed_program() -> str | None:
    """The wheel's, in the scripts folder of this environment, of `pip install --user`, or of `--target`."""
    packages = os.path.dirname(os.path.dirname(__file__))
    if packages == site.getusersitepackages():
        scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    else:
        scripts = sysconfig.get_path("scripts")
    return shutil.which("taskward", path=os.pathsep.join([os.path.join(packages, "bin"), scripts]))
