import asyncio
import os
import signal
import sys
import threading
from datetime import timedelta

import anyio
import pytest
from conftest import Connect, OnLoop
from support import Home

from taskward import (
    AsyncClient,
    Client,
    ConflictError,
    InvalidRequestError,
    NoRoomError,
    TaskwardError,
    UnknownTaskError,
)

SERVER = "import http.server as h; h.test(h.SimpleHTTPRequestHandler, port=0, bind='127.0.0.1')"


def test_the_first_call_starts_the_daemon_and_a_wait_gives_the_result(tasks: Client, home: Home) -> None:
    assert not home.is_listening()
    result = tasks.run("echo hello; exit 3", timeout_secs=600).wait()
    assert (result.status, result.exit_code, result.output, result.cause) == ("failed", 3, "hello\n", "exit")
    assert (result.timeout_secs, result.created_at.utcoffset()) == (600, timedelta(0))
    assert tasks.run(["printf", "%s", "$no shell"]).wait().output == "$no shell"
    assert tasks.peek().notices == []


def test_a_task_has_the_folder_and_environment_and_umask_of_its_caller(
    tasks: Client, home: Home, monkeypatch: pytest.MonkeyPatch
) -> None:
    tasks.connect()
    monkeypatch.setenv("COLOUR", "red")
    monkeypatch.setenv("PAGER", "mine")
    before = os.umask(0o027)
    try:
        task = tasks.run('pwd; echo "$COLOUR"; umask; [ "$PAGER" != mine ]')
    finally:
        os.umask(before)
    result = task.wait()
    assert (result.output, result.exit_code) == (f"{home.folder}\nred\n0027\n", 0)


def test_options_override_what_a_task_inherits(tasks: Client, home: Home, monkeypatch: pytest.MonkeyPatch) -> None:
    (home.folder / "sub").mkdir()
    for name in "ABC":
        monkeypatch.setenv(name, "inherited")
    task = tasks.run('pwd; echo "$A ${B-unset} $C"; umask', cwd="sub", env={"A": "given", "B": None}, umask=0)
    assert task.wait().output == f"{home.folder}/sub\ngiven unset inherited\n0000\n"


def test_bytes_that_are_not_utf_8_reach_a_task_unchanged(tasks: Client, monkeypatch: pytest.MonkeyPatch) -> None:
    os.mkdir(b"d\xfe")
    os.chdir(b"d\xfe")
    monkeypatch.setenv("ODD", os.fsdecode(b"v\xff"))
    line = 'printf "%s " "$ODD" "$0" "${PWD##*/}"; cat'
    task = tasks.run(["sh", "-c", line, b"a\xfd"], stdin={"keep_open": True})
    task.send(b"i\xfc", close=True)
    assert b"".join(task.stream_bytes()) == b"v\xff a\xfd d\xfe i\xfc"


def test_the_keys_of_labels_and_variables_keep_their_spelling(tasks: Client) -> None:
    labels = {"snake_case": "1", "camelCase": "2", "env": "3"}
    result = tasks.run("echo $myVar $my_var", labels=labels, env={"myVar": "a", "my_var": "b"}).wait()
    assert (result.labels, result.output) == (labels, "a b\n")


def test_the_environment_names_the_default_session(connect: Connect, monkeypatch: pytest.MonkeyPatch) -> None:
    assert connect().session == "default"
    monkeypatch.setenv("TASKWARD_TASK_SESSION", "of the task")
    assert connect().session == "of the task"
    monkeypatch.setenv("TASKWARD_SESSION", "named")
    assert connect().run("true").info.session == "named"


def test_a_task_is_found_by_its_name_in_its_session_and_listed(tasks: Client, connect: Connect, home: Home) -> None:
    first = tasks.run(home.gate(), name="a/b c", labels={"kind": "x=y"})
    second = tasks.run("true")
    other = connect("..").run("true", name="a/b c")
    assert (tasks.task("a/b c").id, tasks.task(other.id[:8]).id) == (first.id, other.id)
    assert first.status().status == "running"
    assert [task.id for task in tasks.list().tasks] == [second.id, first.id]
    assert [task.id for task in tasks.list(label="kind=x=y").tasks] == [first.id]
    assert tasks.list(all_sessions=True, limit=1).total == 3


def test_a_wait_returns_when_time_is_up_or_the_task_is_ready(tasks: Client) -> None:
    task = tasks.run([sys.executable, "-uc", SERVER])
    assert task.wait(timeout_secs=0.05).status == "running"
    line = task.wait(pattern="Serving HTTP").matched
    ready = task.wait(port="any", http="/")
    assert ready.ready and line and f"port {ready.port} " in line


def test_a_wait_returns_at_a_prompt_and_send_answers_it(tasks: Client) -> None:
    task = tasks.run('read -p "Name? " name; echo "hello $name"', pty=True)
    asked = task.wait(until_input=True).needs_input
    assert asked and asked.prompt.strip() == "Name?"
    task.send("Ada\n")
    assert "hello Ada" in task.wait().output


def test_stop_ends_a_task_with_no_notice_and_restart_makes_a_new_one(tasks: Client, home: Home) -> None:
    first = tasks.run(home.gate())
    assert first.stop().status == "cancelled"
    assert tasks.peek().notices == []
    second = first.restart()
    third = second.restart()
    assert len({first.id, second.id, third.id}) == 3
    assert second.status().status == "cancelled"
    third.signal("KILL")
    assert third.wait().cause == "signal"


def test_logs_gives_each_view(tasks: Client) -> None:
    task = tasks.run(r"printf 'one\n\033[31merror: a+b\033[0m\nthree\n'; exit 1", pty=True)
    task.wait()
    assert task.logs(redact=True).text == "one\nerror: a+b\nthree\n"
    assert task.logs(lines=1).text.startswith("three\n")
    assert task.logs(from_line=2, lines=1).next_line == 3
    assert task.logs(pattern=r"a\+b").text == "2:error: a+b\n"
    assert "error: a+b" in task.logs(view="errors").errors[0].text
    assert task.logs(view="screen").text.split() == ["one", "error:", "a+b", "three"]


def test_a_stream_never_splits_a_character(tasks: Client, home: Home) -> None:
    task = tasks.run(rf"printf 'a\342\202'; {home.gate()}; printf '\254b\342'; echo oops >&2", stderr="separate")
    pieces = task.stream()
    assert next(pieces) == "a"
    home.open_gate()
    assert "".join(pieces) == "€b\ufffd"
    assert "".join(task.stream(stream="stderr", offset=1)) == "ops\n"


def test_a_program_may_leave_a_stream_early_and_exit_quietly(connect: Connect, home: Home) -> None:
    line = f"echo first; {home.gate()}"
    blocking = f"print(next(pieces := taskward.Client().run({line!r}).stream()), end='')"
    asynchronous = f"""
async def main():
    async for text in (await taskward.AsyncClient().run({line!r})).stream():
        return print(text, end='')
asyncio.run(main())"""
    assert home.python(f"import asyncio, taskward\n{blocking if connect is Client else asynchronous}") == "first\n"


def test_a_long_silence_times_nothing_out(connect: Connect, home: Home) -> None:
    requests = []

    def note(request: str, body: bytes) -> bytes:
        requests.append(request)
        return body

    with home.proxy(note) as program:
        # Longer than the 5 seconds that HTTP libraries tend to allow.
        assert connect(program=program).run("sleep 5.5").wait().status == "succeeded"
    assert len(requests) == 2


def test_an_abandoned_wait_leaves_the_task_running(tasks: Client, home: Home) -> None:
    task = tasks.run(home.gate())
    handle: object = task
    if isinstance(handle, OnLoop):
        with pytest.raises(asyncio.TimeoutError):
            asyncio.run(asyncio.wait_for(handle.target.wait(), 0.2))  # type: ignore[attr-defined]
    else:
        signal.signal(signal.SIGUSR1, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1]).start()
            task.wait()
    home.open_gate()
    assert task.wait().status == "succeeded"


def test_each_kind_of_refusal_has_its_own_error(tasks: Client, connect: Connect, home: Home) -> None:
    with pytest.raises(UnknownTaskError, match="nothing"):
        tasks.task("nothing")
    with pytest.raises(InvalidRequestError, match="timeout_secs"):
        tasks.run("true", timeout_secs=-1)
    with pytest.raises(InvalidRequestError, match="1 MiB"):
        tasks.run("cat", stdin={"text": "x" * 4_000_000})
    ended = tasks.run("true")
    ended.wait()
    with pytest.raises(ConflictError):
        ended.send("late")
    tasks.request("PUT", "/v1/sessions/small", body={"slots": 1})
    connect("small").run(home.gate())
    with pytest.raises(NoRoomError) as full:
        connect("small").run("true")
    tasks.request("PUT", "/v1/admission", body={"open": False})
    with pytest.raises(TaskwardError) as closed:
        tasks.run("true")
    assert (full.value.code, closed.value.code) == ("slots_full", "closed")


def test_a_scope_closes_its_own_session_and_no_other(tasks: Client, home: Home) -> None:
    outside = tasks.run(home.gate())
    with tasks.scope() as scope:
        first = scope.run(home.gate())
    with pytest.raises(ZeroDivisionError), tasks.scope("..") as scope:
        second = scope.run(home.gate())
        raise ZeroDivisionError
    assert second.info.session == ".."
    assert [task.status().cause for task in (first, second, outside)] == ["session_closed", "session_closed", None]


def test_a_scope_closes_its_session_when_anyio_cancels_it(home: Home) -> None:
    async def main() -> str | None:
        with anyio.CancelScope() as cancellation:
            async with AsyncClient().scope() as scope:
                task = await scope.run(home.gate())
                cancellation.cancel()
                await task.wait()
        return (await task.status()).cause

    assert anyio.run(main) == "session_closed"
