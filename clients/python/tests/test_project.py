"""What keeps the clients in step with each other, with the daemon and with the manual."""

import inspect
import re

import generate_types
import test_daemon
import test_notices
import test_tasks
from support import PROGRAM, REPOSITORY, Home

from taskward import AsyncClient, AsyncTask, Client, Task


def test_each_listed_behaviour_has_a_test_of_both_clients() -> None:
    lines = (REPOSITORY / "clients/behaviours.txt").read_text().splitlines()
    listed = {"test_" + re.sub(r"\W", "_", line.lower()) for line in lines if line and not line.startswith("#")}
    members = [member for module in (test_daemon, test_notices, test_tasks) for member in vars(module).items()]
    tests = {name: inspect.signature(test).parameters for name, test in members if name.startswith("test_")}
    assert {name for name, fixtures in tests.items() if "tasks" in fixtures or "connect" in fixtures} == listed


def test_both_clients_have_the_same_methods() -> None:
    def methods(kind: type) -> dict[str, object]:
        functions = inspect.getmembers(kind, inspect.isfunction)
        return {name: inspect.signature(method).parameters for name, method in functions if not name.startswith("_")}

    assert (methods(Client), methods(Task)) == (methods(AsyncClient), methods(AsyncTask))


def test_the_types_of_python_and_node_match_the_openapi_document() -> None:
    for path, text in generate_types.files(generate_types.fetch_document(PROGRAM)).items():
        assert path.read_text() == text, f"run: TASKWARD_BIN={PROGRAM} python3 clients/generate_types.py"


def test_the_first_example_of_the_manual_prints_what_it_says(home: Home) -> None:
    example = (REPOSITORY / "docs/python.md").read_text().split("```python\n")[1].split("```")[0]
    assert home.python(example).strip() == example.rpartition("# ")[2].strip()
