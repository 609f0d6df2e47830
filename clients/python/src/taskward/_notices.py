"""Reading a session's inbox."""

import math
from collections.abc import AsyncGenerator
from weakref import WeakValueDictionary

from ._connection import Connection, Fields, countdown, session_path
from ._wire import decode
from .errors import refusal
from .types import ClaimOptions, Event, Inbox

_LONG_WAIT_SECS = 3600
_NOT_FROM_A_LOOP = "this notice did not come from this client's notices(); acknowledge the whole result of claim()"


class InboxReader:
    def __init__(self, connection: Connection, session: str) -> None:
        self._connection = connection
        self.session = session
        self._path = f"{session_path(session)}/inbox"
        # The claims of the notices that a loop has given out, by the notices' ids.
        self._claims: dict[str, str] = {}
        # The notices that loops have given out and that are still in use, so that a second acknowledgement is no error.
        # The key is the object's identity, as two loops can each hold a copy of one notice.
        self._given: WeakValueDictionary[int, Event] = WeakValueDictionary()

    async def peek(self) -> Inbox:
        return decode(Inbox, await self._connection.json("GET", self._path))

    async def claim(self, options: ClaimOptions) -> Inbox:
        wait_secs = options.get("wait_secs") or 0
        left = countdown(wait_secs)

        def body() -> Fields:
            # Never down to zero, which would also take the notices that should not wake a reader.
            return {**options, "wait_secs": max(math.ceil(left()), 1)} if wait_secs > 0 else options

        return decode(Inbox, await self._connection.json("POST", f"{self._path}/claim", body=body, repeatable=True))

    async def acknowledge_claim(self, claim: str | None) -> None:
        if claim:
            await self._connection.json("POST", f"{self._path}/ack", body={"claim": claim}, repeatable=True)

    async def acknowledge_notice(self, notice: Event) -> None:
        if notice.id not in self._claims and id(notice) not in self._given:
            raise refusal("invalid_request", _NOT_FROM_A_LOOP)
        await self.acknowledge_claim(self._claims.pop(notice.id, None))

    async def notices(self, wait_secs: int | None, lease_secs: int) -> AsyncGenerator[Event, None]:
        one: ClaimOptions = {"oldest_only": True, "lease_secs": lease_secs}
        while True:
            # Only a claim that does not wait takes the notices of tasks with `wake=False`.
            inbox = await self.claim(one)
            if not inbox.claim and wait_secs != 0:
                inbox = await self.claim({**one, "wait_secs": wait_secs or _LONG_WAIT_SECS})
            if inbox.claim:
                [notice] = inbox.notices
                self._claims[notice.id] = inbox.claim
                self._given[id(notice)] = notice
                yield notice
                await self.acknowledge_notice(notice)
            elif wait_secs is not None:
                return
