"""Keeps what schemathesis makes up from being run or from waiting, and gives its calls real tasks to act on.

A value of the wrong type is left as it is.
"""

import itertools
import os
import subprocess
from collections.abc import Callable

import schemathesis  # type: ignore[import-not-found]

# A shell line that begins with `#` and has no newline does nothing.
HARMLESS: dict[str, Callable[[object], object]] = {
    "command": lambda line: "#" + line.replace("\n", " ") if isinstance(line, str) else line,
    "argv": lambda words: ["true", *words] if isinstance(words, list) and words else words,
}
KINDS_OF_TASK = itertools.cycle(
    [
        None,
        ["--wait-secs", "1", "--", "seq 3000"],
        ["--pty", "--", "sleep 0.2"],
        ["--stdin-open", "--stderr", "separate", "--", "echo out; echo err >&2; sleep 0.2"],
    ]
)


def before_call(context: object, case: schemathesis.Case, kwargs: object) -> None:
    if "id" in (case.path_parameters or {}) and (flags := next(KINDS_OF_TASK)):
        run = [os.environ["TASKWARD_BIN"], "run", *flags]
        started = subprocess.run(run, capture_output=True, text=True, check=False)
        case.path_parameters["id"] = started.stdout.strip() or case.path_parameters["id"]
    body = case.body
    if not isinstance(body, dict):
        return
    for field, disarm in HARMLESS.items():
        if field in body:
            body[field] = disarm(body[field])
    if isinstance(body.get("command"), dict) and isinstance(body["command"].get("base64"), str):
        body["command"]["base64"] = "I/8="
    if type(body.get("port")) is int and 0 < body["port"] < 65536:
        body["port"] = int(os.environ["FUZZED_PORT"])
    if type(body.get("wait_secs")) is int and 0 < body["wait_secs"] < 2**32:
        body["wait_secs"] = 0
    if isinstance(body.get("cwd"), str) and len(body["cwd"]) % 2:
        body["cwd"] = "/"
    if body.get("open") is False:
        body["open"] = True


schemathesis.hook(before_call)
