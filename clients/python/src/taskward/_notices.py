"""Reading a session's inbox. The daemon deals in whole claims, and a loop handles one notice at a time."""

import math
from collections.abc import AsyncGenerator
from contextlib import suppress

from ._connection import Connection, Fields, countdown, session_path, task_path
from ._wire import decode
from .errors import UnknownTaskError
from .types import ClaimOptions, Event, Inbox

_LONG_WAIT_SECS = 3600


class InboxReader:
    def __init__(self, connection: Connection, session: str) -> None:
        self._connection = connection
        self.session = session
        self._path = f"{session_path(session)}/inbox"
        # The claim that is done with once the notice of this id, its last, has been handled.
        self._claim_ending_at: dict[str, str] = {}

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
        """A result can be taken out of the inbox by itself, as a wait does. Other notices go with their whole claim."""
        if notice.type == "task.finished" and notice.task:
            path, query = f"{task_path(notice.task.id)}/wait", {"session": self.session}
            with suppress(UnknownTaskError):
                await self._connection.json("POST", path, query=query, body={"timeout_secs": 0}, repeatable=True)
        await self.acknowledge_claim(self._claim_ending_at.pop(notice.id, None))

    async def notices(self, wait_secs: int | None, lease_secs: int) -> AsyncGenerator[Event, None]:
        # Notices of running tasks come back, though handled, if their claim's lease runs out.
        handled: set[str] = set()
        while True:
            # Only a claim that does not wait takes the notices of tasks with `wake=False`.
            inbox = await self.claim({"lease_secs": lease_secs})
            if not inbox.claim and wait_secs != 0:
                inbox = await self.claim({"lease_secs": lease_secs, "wait_secs": wait_secs or _LONG_WAIT_SECS})
            if inbox.claim:
                async for notice in self._each_notice(inbox, inbox.claim, lease_secs, handled):
                    yield notice
            elif wait_secs is not None:
                return

    async def _each_notice(
        self, inbox: Inbox, claim: str, lease_secs: int, handled: set[str]
    ) -> AsyncGenerator[Event, None]:
        lease_left = countdown(lease_secs)
        while True:
            fresh = [notice for notice in inbox.notices if notice.id not in handled]
            if not fresh:
                await self.acknowledge_claim(claim)
            for notice in fresh:
                is_last = notice is fresh[-1] and not inbox.folded
                if is_last:
                    self._claim_ending_at[notice.id] = claim
                yield notice
                await self.acknowledge_notice(notice)
                handled.add(notice.id)
                if not is_last and lease_left() == 0:
                    # Another reader may have the rest by now.
                    return
            if not fresh or not inbox.folded:
                handled.clear()
                return
            # A claim holds every notice and shows 32. Those are gone now, which brings the others into view.
            inbox = await self.peek()
