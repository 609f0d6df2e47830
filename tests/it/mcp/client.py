"""Drives `taskward mcp` with the official client, 1.x or 2.x. Usage: client.py BINARY SCENARIO

The client checks each structured result against the tool's output schema.
"""

import asyncio
import contextlib
import http.client
import json
import os
import pathlib
import shlex
import socket
import subprocess
import sys
import traceback

import mcp
from mcp.client.stdio import StdioServerParameters, stdio_client

BINARY, SCENARIO = sys.argv[1:]
PYTHON = shlex.quote(sys.executable)


@contextlib.asynccontextmanager
async def connect():
    server = StdioServerParameters(command=BINARY, args=["mcp"], env=dict(os.environ))
    if hasattr(mcp, "Client"):
        async with mcp.Client(stdio_client(server)) as client:
            yield client, client.protocol_version
    else:
        async with stdio_client(server) as streams, mcp.ClientSession(*streams) as session:
            yield session, (await session.initialize()).protocolVersion


async def call(client, tool, progress=None, **arguments):
    result = (await client.call_tool(tool, arguments, progress_callback=progress)).model_dump(by_alias=True)
    assert not result["isError"], result
    return result["structuredContent"]


async def build(client):
    os.mkfifo("go")
    pathlib.Path("hello.py").write_text("print('hello')\n")
    command = f"read -r _ <go; {PYTHON} -m py_compile hello.py && echo compiled"
    started = await call(client, "bg_run", command=command, name="build")
    assert started["status"] == "running" and "bg_wait" in started["guidance"], started

    told = asyncio.Event()

    async def progress(*_):
        told.set()

    waiting = asyncio.create_task(call(client, "bg_wait", progress, task="build", timeout_secs=3))
    await told.wait()
    assert (await waiting)["status"] == "running"

    pathlib.Path("go").write_text("\n")
    with subprocess.Popen([BINARY, "events", "--json", "--after", "0"], stdout=subprocess.PIPE) as events:
        next(line for line in events.stdout if json.loads(line)["type"] == "task.finished")
        events.terminate()
    notice = (await call(client, "bg_status"))["notices"]
    for part in [f"<task-id>{started['id']}</task-id>", "<status>succeeded</status>", "<output>compiled\n</output>"]:
        assert part in notice, notice
    assert list(pathlib.Path("__pycache__").glob("hello.*.pyc"))
    assert "notices" not in await call(client, "bg_logs", task="build")


async def server(client):
    pathlib.Path("page.txt").write_text("served")
    # Bound and not listening, this keeps the port from other tests, and lets the server share it.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        await call(client, "bg_run", command=f"python3 -m http.server {port} --bind 127.0.0.1", name="web", service=True)
        ready = await call(client, "bg_wait", task="web", port=port)
        assert ready["ready"] and ready["status"] == "running", ready

        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/page.txt")
        assert connection.getresponse().read() == b"served"

        stopped = await call(client, "bg_stop", task="web")
        assert stopped["status"] == "cancelled" and "GET /page.txt" in stopped["output"], stopped
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", port)) != 0


async def repl(client):
    await call(client, "bg_run", command=f"PYTHON_BASIC_REPL=1 {PYTHON} -q", name="repl", pty=True)
    assert (await call(client, "bg_wait", task="repl", pattern=">>>"))["ready"]

    async def say(text):
        reply = await call(client, "bg_input", task="repl", text=text, pattern="^>>> $", wait_secs=45)
        assert reply["ready"], reply
        return reply["output"].splitlines()

    await say("import sys; n = 6 * 7")
    assert await say("n, sys.stdin.isatty()") == ["n, sys.stdin.isatty()", "(42, True)", ">>> "]
    assert "ZeroDivisionError: division by zero" in await say("n / 0")
    ended = await call(client, "bg_input", task="repl", text="sys.exit(n)", pattern="^>>> $", wait_secs=45)
    assert (ended["status"], ended["exit_code"]) == ("failed", 42) and "notices" not in ended, ended


async def main():
    async with connect() as (client, revision):
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == "bg_run bg_status bg_logs bg_wait bg_stop bg_input bg_fusion bg_restart".split(), names
        try:
            await {"build": build, "server": server, "repl": repl}[SCENARIO](client)
        except Exception:
            # Before the client wraps it in pages of its own.
            traceback.print_exc()
            raise
    print(SCENARIO, "passed on", revision)


asyncio.run(main())
