"""Writes both clients' types from the daemon's /openapi.json.

    TASKWARD_BIN=target/debug/taskward python3 clients/generate_types.py

A test fails while the files differ from what this would write.
"""

import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Schema = dict[str, Any]
CLIENTS = Path(__file__).parent
NOTE = "Written by clients/generate_types.py from the daemon's /openapi.json. Do not edit."

REPLIES = ["Task", "Started", "Outcome", "Output", "TaskList", "Event", "Notices", "ErrorCode"]
# The clients use these schemas' own names for their handles.
RENAMED = {"Task": "TaskInfo", "Outcome": "Result", "Notices": "Inbox"}
# Each call's route, and the fields that the client fills in itself or does not offer.
OPTIONS = {
    "RunOptions": ("post", "/v1/tasks", {"command", "argv", "session", "wait_secs", "until_input"}),
    "WaitOptions": ("post", "/v1/tasks/{id}/wait", set()),
    "LogsOptions": ("get", "/v1/tasks/{id}/output", {"id", "session"}),
    "ListOptions": ("get", "/v1/tasks", {"session"}),
    "ClaimOptions": ("post", "/v1/sessions/{name}/inbox/claim", set()),
}
# Options that the client prepares before it sends them: the type in Python and in TypeScript, and the description.
PREPARED = {
    "cwd": ("str | bytes | PathLike[str]", "string | Uint8Array", "The folder to run in. Default: the caller's."),
    "env": (
        "Mapping[str, str | bytes | None]",
        "Record<string, string | Uint8Array | undefined>",
        "Variables to set on top of the caller's. One with no value is left out.",
    ),
    "umask": ("int", "number", "The command's file mode mask. Default: the caller's."),
    "redact": ('bool | Literal["auto"]', 'boolean | "auto"', ""),
    "soft_limits": ("Mapping[str, int | None]", "Record<string, number | null>", ""),
}
# Fields that today's daemon always sends, and the first release's never does.
ADDED_SINCE_RELEASE = {
    "blocked_by",
    "cause",
    "containment",
    "locks",
    "masked_command",
    "needs_input",
    "older_task",
    "pipe_status",
    "ports",
    "reused",
    "reused_by",
}


@dataclass
class Type:
    python: str
    typescript: str


@dataclass
class Field:
    name: str
    type: Type
    description: str
    is_optional: bool


@dataclass
class Record:
    name: str
    description: str
    is_reply: bool
    base: str | None = None
    fields: list[Field] = field(default_factory=list)


SCALARS = {
    "string": Type("str", "string"),
    "integer": Type("int", "number"),
    "number": Type("float", "number"),
    "boolean": Type("bool", "boolean"),
    "null": Type("None", "null"),
}


def union(types: list[Type]) -> Type:
    python, typescript = (
        dict.fromkeys(names) for names in zip(*((t.python, t.typescript) for t in types), strict=True)
    )
    return Type(" | ".join(python), " | ".join(typescript))


def constants(schema: Schema) -> list[str]:
    """The values of an enum, in whichever way it is written. Empty for any other schema."""
    if "oneOf" in schema:
        return [value for choice in schema["oneOf"] for value in constants(choice)]
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return [json.dumps(value) for value in values if value is not None]


class Types:
    """The types that the clients need, each after those that it uses."""

    def __init__(self, document: Schema) -> None:
        self.version: str = document["info"]["version"]
        self.schemas: dict[str, Schema] = document["components"]["schemas"]
        self.enums: dict[str, list[str]] = {}
        self.records: dict[str, Record] = {}
        for name in REPLIES:
            self.named(name)
        for name, (method, path, left_out) in OPTIONS.items():
            operation = document["paths"][path][method]
            if method == "get":
                properties = {it["name"]: it["schema"] for it in operation["parameters"] if it["in"] != "header"}
            else:
                properties = self.resolve(operation["requestBody"]["content"]["application/json"]["schema"])[
                    "properties"
                ]
            offered = {key: schema for key, schema in properties.items() if key not in left_out}
            self.options(name, {"description": f"The options of `{method.upper()} {path}`.", "properties": offered})

    def resolve(self, schema: Schema) -> Schema:
        return self.schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def named(self, key: str) -> Type:
        schema, name = self.schemas[key], RENAMED.get(key, key)
        if constants(schema):
            self.enums[name] = constants(schema)
        elif "properties" not in schema:
            return self.type(schema, key, is_reply=True)
        elif name not in self.records:
            inherited = self.schemas["Task"]["properties"] if key in ("Started", "Outcome") else {}
            record = Record(name, schema.get("description", ""), True, RENAMED["Task"] if inherited else None)
            for member, value in schema["properties"].items():
                if member not in inherited:
                    is_optional = member not in schema.get("required", []) or member in ADDED_SINCE_RELEASE
                    kind = self.type(value, member, is_reply=True)
                    record.fields.append(Field(member, kind, value.get("description", ""), is_optional))
            self.records[name] = record
        return Type(name, name)

    def options(self, name: str, schema: Schema) -> Type:
        record = Record(name, schema.get("description", ""), False)
        for member, value in schema["properties"].items():
            python, typescript, description = PREPARED.get(member, ("", "", ""))
            kind = Type(python, typescript) if python else self.type(value, member, is_reply=False)
            record.fields.append(Field(member, kind, description or value.get("description", ""), True))
        self.records[name] = record
        return Type(name, name)

    def type(self, schema: Schema, member: str, is_reply: bool) -> Type:
        if "$ref" in schema and is_reply:
            return self.named(schema["$ref"].rpartition("/")[2])
        schema = self.resolve(schema)
        if values := constants(schema):
            name = next((name for name, known in self.enums.items() if known == values), None)
            return Type(name, name) if name else Type(f"Literal[{', '.join(values)}]", " | ".join(values))
        kind = schema.get("type")
        choices = [{**schema, "type": one} for one in kind] if isinstance(kind, list) else schema.get("anyOf")
        if choices:
            # An option is left out rather than null.
            return union([self.type(one, member, is_reply) for one in choices if is_reply or one.get("type") != "null"])
        if kind == "array":
            item = self.type(schema["items"], member, is_reply)
            items = f"({item.typescript})[]" if " " in item.typescript else f"{item.typescript}[]"
            return Type(f"list[{item.python}]", items if is_reply else f"readonly {items}")
        if "base64" in schema.get("properties", {}):
            return Type("bytes", "Uint8Array")
        if "properties" in schema:
            return self.options(f"{camel_case('_' + member)}Options", schema)
        if kind == "object":
            value = self.type(schema["additionalProperties"], member, is_reply)
            return Type(
                f"{'dict' if is_reply else 'Mapping'}[str, {value.python}]", f"Record<string, {value.typescript}>"
            )
        return Type("datetime", "string") if schema.get("format") == "date-time" else SCALARS[str(kind)]


def camel_case(name: str) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), name)


def wrap(text: str, first: str, rest: str) -> list[str]:
    return textwrap.wrap(" ".join(text.split()), 112, initial_indent=first, subsequent_indent=rest)


def summary(description: str) -> str:
    """Without the list of an enum's values."""
    return description.partition("\n- ")[0].strip()


def docstring(text: str) -> list[str]:
    return wrap(f'"""{summary(text)}"""', "    ", "    ") if text else []


def python_field(member: Field, is_reply: bool) -> str:
    kind = member.type.python
    if not is_reply:
        return f"{member.name}: {kind} | None"
    if not member.is_optional:
        return f"{member.name}: {kind}"
    if kind.startswith("list[") and not kind.endswith("None"):
        return f"{member.name}: {kind} = field(default_factory=list)"
    if kind == "bool":
        return f"{member.name}: bool = False"
    return f"{member.name}: {kind.removesuffix(' | None')} | None = None"


def python(types: Types) -> Iterator[str]:
    yield f'"""{NOTE}"""\n'
    yield "from collections.abc import Mapping\nfrom dataclasses import dataclass, field\nfrom datetime import datetime"
    yield "from os import PathLike\nfrom typing import Literal, TypedDict\n"
    yield f'VERSION = "{types.version}"\n'
    for name, values in types.enums.items():
        yield from [f"{name} = Literal[", *wrap(", ".join(values), "    ", "    "), "]"]
    for record in types.records.values():
        if record.is_reply:
            yield "\n\n@dataclass(frozen=True, kw_only=True)"
            yield f"class {record.name}({record.base}):" if record.base else f"class {record.name}:"
        else:
            yield f"\n\nclass {record.name}(TypedDict, total=False):"
        yield from [*docstring(record.description), ""]
        for member in record.fields:
            yield from [f"    {python_field(member, record.is_reply)}", *docstring(member.description)]


def jsdoc(text: str, indent: str, fields: set[str]) -> list[str]:
    text = re.sub(r"`(\w+)`", lambda name: camel_case(name[0]) if name[1] in fields else name[0], summary(text))
    lines = wrap(text.replace("`None`", "Null"), f"{indent} * ", f"{indent} * ")
    if len(lines) > 1:
        return [f"{indent}/**", *lines, f"{indent} */"]
    return [f"{indent}/** {line.removeprefix(f'{indent} * ')} */" for line in lines]


def typescript(types: Types) -> Iterator[str]:
    fields = {member.name for record in types.records.values() for member in record.fields}
    yield f'// {NOTE}\n\nexport const VERSION = "{types.version}";\n'
    for name, values in types.enums.items():
        yield from wrap(f"export type {name} = {' | '.join(values)};", "", "  ")
    for record in types.records.values():
        yield from ["", *jsdoc(record.description, "", fields)]
        yield f"export interface {record.name}{f' extends {record.base}' if record.base else ''} {{"
        for member in record.fields:
            yield from jsdoc(member.description, "  ", fields)
            yield f"  {camel_case(member.name)}{'?' if member.is_optional else ''}: {member.type.typescript};"
        yield "}"


def files(document: Schema) -> dict[Path, str]:
    types = Types(document)
    return {
        CLIENTS / "python/src/taskward/types.py": "\n".join(python(types)) + "\n",
        CLIENTS / "node/src/types.ts": "\n".join(typescript(types)) + "\n",
    }


def fetch_document(program: str) -> Schema:
    with tempfile.TemporaryDirectory() as home, socket.socket(socket.AF_UNIX) as stream:
        env = {**os.environ, "TASKWARD_HOME": home}
        subprocess.run([program, "list"], env=env, check=True, capture_output=True)
        try:
            stream.connect(f"{home}/api.sock")
            connection = http.client.HTTPConnection("localhost")
            connection.sock = stream
            connection.request("GET", "/openapi.json")
            document: Schema = json.load(connection.getresponse())
            return document
        finally:
            subprocess.run([program, "shutdown"], env=env, check=True, capture_output=True)


if __name__ == "__main__":
    for path, text in files(fetch_document(os.environ.get("TASKWARD_BIN", "taskward"))).items():
        path.write_text(text)
