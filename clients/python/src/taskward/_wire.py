"""Between Python's values and the daemon's JSON."""

import base64
import dataclasses
import functools
import json
import os
import re
from collections.abc import Mapping
from datetime import datetime
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints
from urllib.parse import quote

T = TypeVar("T")

# How Python holds the bytes of a path or a variable that are not UTF-8.
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def is_utf8(text: str) -> bool:
    return not _ESCAPED_BYTE.search(text)


def encode_body(body: Mapping[str, object]) -> bytes:
    return json.dumps(_plain(body), ensure_ascii=False, allow_nan=False).encode()


def _plain(value: object, keeps_none: bool = False) -> object:
    match value:
        case os.PathLike():
            return _plain(os.fspath(value))
        case str() if not is_utf8(value):
            return _plain(os.fsencode(value))
        case bytes() | bytearray():
            return {"base64": base64.b64encode(value).decode()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case Mapping():
            # None means that an option was not given, except that a soft limit of None is no limit.
            given = {name: item for name, item in value.items() if item is not None or keeps_none}
            return {name: _plain(item, keeps_none=name == "soft_limits") for name, item in given.items()}
    return value


def path_segment(name: str) -> str:
    # Dots too, or a session named ".." would be read as a step in the path.
    return quote(name, safe="").replace(".", "%2E")


def decode(kind: type[T], value: object) -> T:
    """Builds a dataclass from a reply. It passes over unknown fields, and keeps unknown values of an enum."""
    return cast(T, _decode(kind, value))


_field_types = functools.cache(get_type_hints)


def _decode(kind: Any, value: Any) -> object:  # noqa: ANN401
    if value is None:
        return None
    if get_origin(kind) is UnionType:
        return _decode(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [_decode(get_args(kind)[0], item) for item in value]
    if kind is datetime:
        return datetime.fromisoformat(value.replace("Z", "+00:00"))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _decode(hint, value[name]) for name, hint in _field_types(kind).items() if name in value})
    return value
