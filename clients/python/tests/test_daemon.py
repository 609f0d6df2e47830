import json
import os

import pytest
from conftest import Connect
from support import Home, eventually, in_background

from taskward import Client, ConnectionLostError, DaemonError


def released_program() -> str:
    if "TASKWARD_RELEASED_BIN" not in os.environ:
        (pytest.fail if "CI" in os.environ else pytest.skip)("name the released program in TASKWARD_RELEASED_BIN")
    return os.environ["TASKWARD_RELEASED_BIN"]


def test_a_wait_and_a_loop_over_notices_carry_on_through_a_crash(tasks: Client, home: Home) -> None:
    home.serve()
    waited, noticed = tasks.run(f"{home.gate()}; echo done"), tasks.run(home.gate())
    result, notice = in_background(waited.wait), in_background(lambda: next(tasks.notices(lease_secs=1)))
    assert waited.wait(timeout_secs=0.2).status == "running"
    home.crash()
    eventually(home.is_listening)
    # Another session stops it, so that its own gets a notice.
    home.cli("stop", noticed.id)
    ended = notice.result().task
    home.open_gate()
    assert ended and (ended.id, result.result().output) == (noticed.id, "done\n")


def test_a_stream_carries_on_through_a_crash_with_no_gap_or_repeat(tasks: Client, home: Home) -> None:
    home.serve()
    pieces = tasks.run(f"seq -f '%g€' 100000; {home.gate()}; seq -f '%g€' 100001 200000").stream()
    first = next(pieces)
    home.crash()
    home.open_gate()
    assert (first + "".join(pieces)).split() == [f"{number}€" for number in range(1, 200001)]


def test_a_start_whose_reply_is_lost_runs_once(connect: Connect, home: Home) -> None:
    replies = []

    def lose_first(_: str, body: bytes) -> bytes | None:
        replies.append(body)
        return body if len(replies) > 1 else None

    with home.proxy(lose_first) as program:
        tasks = connect(program=program)
        task = tasks.run("true")
        assert [found.id for found in tasks.list().tasks] == [task.id] == [json.loads(replies[0])["id"]]


def test_a_send_whose_reply_is_lost_is_not_repeated(connect: Connect, home: Home) -> None:
    with home.proxy(lambda request, body: None if "/input" in request else body) as program:
        task = connect(program=program).run("cat", stdin={"keep_open": True})
        with pytest.raises(ConnectionLostError):
            task.send("once\n")
        connect().task(task.id).send("", close=True)
        assert task.wait().output == "once\n"


def test_after_a_shutdown_only_a_new_start_brings_the_daemon_back(tasks: Client, home: Home) -> None:
    task = tasks.run(home.gate())
    waiting = in_background(task.wait)
    task.wait(timeout_secs=0.1)
    home.cli("shutdown")
    with pytest.raises(DaemonError, match="shut down"):
        waiting.result()
    assert not home.is_listening()
    tasks.run(f"touch {home.folder}/gate")
    assert task.wait().status == "succeeded"


def test_a_daemon_that_cannot_be_started_is_an_error_that_says_why(connect: Connect, home: Home) -> None:
    with pytest.raises(DaemonError, match="missing.*TASKWARD_BIN"):
        connect(program=home.folder / "missing").list()
    home.configure("autostart = false")
    with pytest.raises(DaemonError, match="taskward serve"):
        connect().run("true")


def test_a_home_may_be_too_long_for_a_socket_address(connect: Connect, home: Home) -> None:
    home.root = home.folder / ("long" * 30)
    task = connect(home=home.root).run("echo far")
    assert list(task.stream()) == ["far\n"]
    assert task.info.log_path.startswith(str(home.root))


def test_unknown_fields_and_values_of_a_newer_daemon_do_no_harm(connect: Connect, home: Home) -> None:
    def from_the_future(_: str, body: bytes) -> bytes:
        body = body.replace(b'"task.finished"', b'"task.levitated"').replace(b'"exit"', b'"gravity"')
        return body.replace(b'"status":', b'"new_field":{"of":[1]},"status":')

    with home.proxy(from_the_future) as program:
        tasks = connect(program=program)
        assert str(tasks.run("true").wait(consume=False).cause) == "gravity"
        assert [str(notice.type) for notice in tasks.notices(wait_secs=0)] == ["task.levitated"]
        assert tasks.peek().notices == []


def test_an_older_daemon_is_replaced_only_when_it_lacks_something(tasks: Client, connect: Connect, home: Home) -> None:
    assert not tasks.connect().outdated
    home.cli("shutdown")
    home.cli("list", program=released_program())
    running = tasks.run(f"{home.gate()}; echo survived", labels={"kind": "long"})
    assert list(tasks.run("echo old").stream()) == ["old\n"]
    assert tasks.claim(wait_secs=60).notices[0].output == "old\n"
    assert connect().connect().outdated
    waiting = in_background(running.wait)
    assert [task.id for task in tasks.list(label="kind").tasks] == [running.id]
    assert not connect().connect().outdated
    home.open_gate()
    assert waiting.result().output == "survived\n"


def test_an_older_daemon_that_may_not_be_replaced_is_an_error_that_says_why(tasks: Client, home: Home) -> None:
    released = home.serve(released_program())
    with pytest.raises(DaemonError, match="restart it with this program.*label"):
        tasks.list(label="kind")
    assert (tasks.run("true").wait().status, released.poll()) == ("succeeded", None)
