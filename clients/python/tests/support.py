"""A daemon of one test's own, and ways to disturb it."""

import os
import re
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
REPOSITORY = Path(__file__).parents[3]
PROGRAM = os.path.abspath(os.environ.get("TASKWARD_BIN", REPOSITORY / "target/debug/taskward"))


def eventually(holds: Callable[[], object]) -> None:
    """pytest's timeout ends a wait in vain."""
    while not holds():
        time.sleep(0.02)


def in_background(call: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one cannot keep a failed test run from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:  # noqa: BLE001
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Home:
    """A scratch folder, with the daemon's home inside."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = folder / "home"
        self._servers: list[subprocess.Popen[bytes]] = []

    @property
    def env(self) -> dict[str, str]:
        package = str(REPOSITORY / "clients/python/src")
        return {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": package,
            "TASKWARD_HOME": str(self.root),
            "TASKWARD_BIN": PROGRAM,
        }

    def cli(self, *args: str, program: str = PROGRAM) -> None:
        subprocess.run([program, *args], env=self.env, check=True, capture_output=True)

    def python(self, source: str) -> str:
        """What a program prints, errors included."""
        command = [sys.executable, "-Bc", source]
        return subprocess.check_output(command, env=self.env, cwd=self.folder, stderr=subprocess.STDOUT, text=True)

    def configure(self, text: str) -> None:
        self.root.mkdir(mode=0o700, exist_ok=True)
        (self.root / "config.toml").write_text(text)

    def gate(self, name: str = "gate") -> str:
        """A shell line that goes on once the gate is opened, or the test is over."""
        return f"until [ -e {self.folder}/{name} ] || [ ! -d {self.folder} ]; do sleep 0.02; done"

    def open_gate(self, name: str = "gate") -> None:
        (self.folder / name).touch()

    def is_listening(self) -> bool:
        with socket.socket(socket.AF_UNIX) as stream:
            return stream.connect_ex(str(self.root / "api.sock")) == 0

    def serve(self, program: str = PROGRAM) -> subprocess.Popen[bytes]:
        self._servers.append(subprocess.Popen([program, "serve"], env=self.env))
        eventually(self.is_listening)
        return self._servers[-1]

    def crash(self) -> None:
        """Kills the daemon that `serve` started."""
        self._servers[-1].kill()
        self._servers[-1].wait()

    def close(self) -> None:
        self.cli("shutdown", "--stop-tasks")
        for server in self._servers:
            server.wait()

    @contextmanager
    def proxy(self, change: Callable[[str, bytes], bytes | None]) -> Iterator[Path]:
        """A program that sends its client through a proxy.

        `change` gets each request's first line and the reply's body. It returns the body to send, or None to hang up.
        """
        upstream = str(self.root / "api.sock")

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                head = b"".join(iter(self.rfile.readline, b"\r\n")) + b"\r\n"
                length = re.search(rb"(?i)content-length: (\d+)", head)
                with socket.socket(socket.AF_UNIX) as daemon, suppress(OSError):
                    daemon.connect(upstream)
                    daemon.sendall(head + self.rfile.read(int(length[1]) if length else 0))
                    reply, _, body = b"".join(iter(lambda: daemon.recv(65536), b"")).partition(b"\r\n\r\n")
                    if (changed := change(head.splitlines()[0].decode(), body)) is not None:
                        reply = re.sub(rb"content-length: \d+", b"content-length: %d" % len(changed), reply)
                        self.wfile.write(reply + b"\r\n\r\n" + changed)

        program = self.folder / "through-proxy"
        program.write_text(f'#!/bin/sh\n"{PROGRAM}" "$@" | sed s/api.sock/proxy.sock/\n')
        program.chmod(0o700)
        self.serve()
        with socketserver.ThreadingUnixStreamServer(str(self.root / "proxy.sock"), Handler) as server:
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            try:
                yield program
            finally:
                server.shutdown()
