import time
from itertools import islice

import pytest
from support import Home, eventually

from taskward import Client, Event, InvalidRequestError


def name(notice: Event) -> str:
    assert notice.task
    return notice.task.name


def finish(tasks: Client, *names: str) -> None:
    for each in names:
        tasks.run("true", name=each).wait(consume=False)


def unread(tasks: Client) -> list[str]:
    return [name(notice) for notice in tasks.peek().notices]


def test_a_loop_acknowledges_each_notice_that_it_has_handled(tasks: Client) -> None:
    finish(tasks, "a", "b")
    tasks.run("true", name="quiet", wake=False).wait(consume=False)
    seen = [(name(notice), unread(tasks)) for notice in tasks.notices(wait_secs=0)]
    assert seen == [("a", ["a", "b", "quiet"]), ("b", ["b", "quiet"]), ("quiet", ["quiet"])]
    assert unread(tasks) == []


def test_a_notice_that_a_loop_leaves_by_an_exception_or_a_break_comes_again(tasks: Client) -> None:
    finish(tasks, "a", "b", "c")
    with pytest.raises(ZeroDivisionError):
        for notice in tasks.notices(lease_secs=1):
            if name(notice) == "b":
                raise ZeroDivisionError
    assert unread(tasks) == ["b", "c"]
    seen = [name(notice) for notice in islice(tasks.notices(), 2)]
    assert (sorted(seen), unread(tasks)) == (["b", "c"], seen[1:])


def test_a_notice_can_be_acknowledged_before_a_break(tasks: Client, home: Home) -> None:
    tasks.run(f"echo ready; {home.gate()}", name="watched", watch=["ready"])
    eventually(lambda: unread(tasks))
    finish(tasks, "a", "b")
    for left in (["a", "b"], ["b"], []):
        for notice in tasks.notices(wait_secs=0, lease_secs=600):
            tasks.acknowledge(notice)
            break
        assert unread(tasks) == left


def test_only_a_notice_that_a_loop_gave_can_be_acknowledged_alone(tasks: Client) -> None:
    finish(tasks, "a")
    with pytest.raises(InvalidRequestError, match="did not come from"):
        tasks.acknowledge(tasks.peek().notices[0])
    assert unread(tasks) == ["a"]
    [notice] = tasks.notices(wait_secs=0)
    tasks.acknowledge(notice)
    assert unread(tasks) == []


def test_a_slow_loop_goes_on_after_another_has_handled_its_notice(tasks: Client) -> None:
    finish(tasks, "a")
    slow = tasks.notices(wait_secs=0, lease_secs=1)
    assert name(next(slow)) == "a"
    eventually(lambda: [name(notice) for notice in tasks.notices(wait_secs=0)])
    assert (list(slow), unread(tasks)) == ([], [])


def test_a_backlog_larger_than_one_claim_shows_loses_nothing(tasks: Client) -> None:
    names = [str(number) for number in range(35)]
    finish(tasks, *names)
    assert tasks.peek().folded == 3
    assert sorted(name(notice) for notice in tasks.notices(wait_secs=0, lease_secs=600)) == sorted(names)
    assert unread(tasks) == []


def test_a_loop_that_outlasts_its_lease_repeats_nothing(tasks: Client, home: Home) -> None:
    tasks.run(f"echo ready; {home.gate()}", name="watched", watch=["ready"])
    eventually(lambda: unread(tasks))
    finish(tasks, "a", "b")
    seen = []
    for notice in tasks.notices(wait_secs=0, lease_secs=1):
        seen.append(name(notice))
        if len(seen) == 1:
            # The lease is what is under test, so time has to pass. Then the notice of "a" goes to someone else.
            time.sleep(1.1)
            tasks.task("a").wait()
    assert (seen, unread(tasks)) == (["watched", "b"], [])


def test_a_claim_has_text_and_can_pass_over_notices_that_wake_nobody(tasks: Client) -> None:
    tasks.run("echo hush", name="quiet", wake=False).wait(consume=False)
    assert tasks.claim(wake_only=True).claim is None
    finish(tasks, "loud")
    inbox = tasks.claim(wake_only=True)
    assert "<output>hush" in inbox.text
    assert [name(notice) for notice in inbox.notices] == unread(tasks) == ["quiet", "loud"]
    tasks.acknowledge(inbox)
    assert unread(tasks) == []
