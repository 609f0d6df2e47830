#!/usr/bin/env python3
"""A Fusion model for any server with OpenAI's chat API: a prompt on stdin, the answer on stdout, a report on stderr.

The key, if the server needs one, comes from the environment. Prices are US dollars for a million tokens.
"""

import argparse
import hashlib
import http.client
import json
import os
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from typing import Any

KINDS = ("input", "output", "cache_read", "cache_write")


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True, help="the API's base, such as http://127.0.0.1:8000/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--key-env", metavar="NAME", help="the variable that holds the key (default: send none)")
    parser.add_argument("--extra", type=json.loads, default={}, metavar="JSON", help="more fields for the request")
    for kind in KINDS:
        parser.add_argument(f"--{kind.replace('_', '-')}-price", type=float, metavar="DOLLARS")
    args = parser.parse_args()
    if args.key_env and not os.environ.get(args.key_env):
        parser.error(f"--key-env: the variable {args.key_env} is not set")
    if not isinstance(args.extra, dict):
        parser.error("--extra: must be a JSON object")
    return args


def chunks(args: argparse.Namespace, prompt: str) -> Iterator[dict[str, Any]]:
    """Streams the reply, so that a run that is stopped keeps what had been said."""
    body = {
        "model": args.model,
        "messages": [{"role": "user", "content": prompt}],
        "stream": True,
        "stream_options": {"include_usage": True},
        **args.extra,
    }
    url = args.url.rstrip("/") + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    if args.key_env:
        request.add_unredirected_header("Authorization", f"Bearer {os.environ[args.key_env]}")
    with urllib.request.urlopen(request) as reply:
        for line in reply:
            field, _, data = line.partition(b":")
            if field == b"data" and data.strip() not in (b"", b"[DONE]"):
                yield json.loads(data)


def usage(args: argparse.Namespace, used: dict[str, Any]) -> dict[str, Any]:
    """What the server left out stays None, and so does a cost with no price."""
    details = used.get("prompt_tokens_details") or {}
    read, written = details.get("cached_tokens"), details.get("cache_write_tokens")
    prompt = used.get("prompt_tokens")
    tokens = {
        # The API counts cached tokens within the prompt's.
        "input": None if prompt is None else prompt - (read or 0) - (written or 0),
        "output": used.get("completion_tokens"),
        "cache_read": read,
        "cache_write": written,
    }
    cost = {}
    for kind, count in tokens.items():
        price = getattr(args, f"{kind}_price")
        if count == 0 or (count is not None and price is not None):
            cost[kind] = count * (price or 0) / 1e6
    if all(kind in cost for kind in KINDS if kind in ("input", "output") or tokens[kind]):
        cost["total"] = sum(cost.values())
    return {"tokens": {**tokens, "total": used.get("total_tokens")}, "cost": cost}


def main() -> str | None:
    """Returns what went wrong, if anything did."""
    args = options()
    answer, model, stop_reason, failure = bytearray(), args.model, "unfinished", None
    used: dict[str, Any] = {}
    try:
        for chunk in chunks(args, sys.stdin.buffer.read().decode()):
            if chunk.get("error"):
                failure = f"the server failed: {json.dumps(chunk['error'])}"
            model, used = chunk.get("model") or model, chunk.get("usage") or used
            for choice in chunk.get("choices") or []:
                piece = ((choice.get("delta") or {}).get("content") or "").encode()
                answer += piece
                sys.stdout.buffer.write(piece)
                sys.stdout.buffer.flush()
                stop_reason = choice.get("finish_reason") or stop_reason
    except urllib.error.HTTPError as error:
        return f"{args.url} replied {error.code}: {error.read(1000).decode(errors='replace')}"
    except (OSError, ValueError, http.client.HTTPException) as error:
        failure = f"cannot get a reply from {args.url}: {error}"
    report = {
        "provider": urllib.parse.urlsplit(args.url).hostname or args.url,
        "model": model,
        "stop_reason": stop_reason,
        "answer_bytes": len(answer),
        "answer_sha256": hashlib.sha256(answer).hexdigest(),
        "usage": usage(args, used),
    }
    print(f"\x1etaskward-report {json.dumps(report)}", file=sys.stderr)
    return failure


if __name__ == "__main__":
    sys.exit(main())
