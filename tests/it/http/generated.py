"""Runs a task through the generated client, at the socket named, and prints the task's id."""

import sys
from datetime import datetime

import httpx
from taskward_client import Client
from taskward_client.api.default import get_log, get_output, get_task, list_tasks, start_task, wait_for_task
from taskward_client.models import (
    CauseKind,
    ErrorBody,
    ErrorCode,
    Outcome,
    Output,
    Started,
    StartTaskBody,
    Status,
    TaskList,
    WaitForTaskBody,
)
from taskward_client.types import File

client = Client(base_url="http://localhost", httpx_args={"transport": httpx.HTTPTransport(uds=sys.argv[1])})

started = start_task.sync(client=client, body=StartTaskBody(command="echo $((6 * 7)); exit 3", timeout_secs=600))
assert isinstance(started, Started), started

result = wait_for_task.sync(started.id, client=client, body=WaitForTaskBody())
assert isinstance(result, Outcome), result
assert result.status is Status.FAILED and result.cause is CauseKind.EXIT, result
assert (result.exit_code, result.output) == (3, "42\n"), result
assert isinstance(result.ended_at, datetime), result

for status, ids in (Status.FAILED, [started.id]), (Status.RUNNING, []):
    listed = list_tasks.sync(client=client, status=status)
    assert isinstance(listed, TaskList) and [task.id for task in listed.tasks] == ids, listed

view = get_output.sync(started.id, client=client)
assert isinstance(view, Output) and view.text == "42\n", view

log = get_log.sync(started.id, client=client)
assert isinstance(log, File) and log.payload.read() == b"42\n", log

refusal = get_task.sync("no-such-task", client=client)
assert isinstance(refusal, ErrorBody) and refusal.error.code is ErrorCode.UNKNOWN_TASK, refusal

print(started.id)
