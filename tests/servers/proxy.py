"""A TCP proxy on loopback that breaks connections on request."""

import asyncio
import selectors
import socket
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from .ports import HOST

T = TypeVar("T")

CHUNK_BYTES = 65536
# More than can arrive during a delay, so that a delay does not limit throughput.
QUEUED_CHUNKS = 65536


@dataclass(eq=False)
class _Connection:
    writers: list[asyncio.StreamWriter] = field(default_factory=list)
    task: asyncio.Task[Any] | None = None
    lost_bytes: bool = False
    silent: bool = False
    closed_by_client: bool = False

    def cut(self) -> None:
        for writer in self.writers:
            writer.transport.abort()
        if self.task:
            self.task.cancel()


class Proxy:
    """Forwards each of its ports to a server's. A fault replaces the one before it."""

    selector: type[selectors.BaseSelector] = selectors.DefaultSelector

    def __init__(
        self, routes: dict[int, int], url: str, rewrite_reply: Callable[[bytes], bytes] = bytes
    ) -> None:
        self.url = url
        self.ports = list(routes)
        self._routes = routes
        self._rewrite_reply = rewrite_reply
        self._listeners: list[asyncio.Server] = []
        self._connections: set[_Connection] = set()
        self._accepted = 0
        self._flowing = asyncio.Event()
        self._dropping_replies = False
        self._delay_seconds = 0.0
        self._loop = asyncio.SelectorEventLoop(self.selector())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.heal()

    def cut(self) -> None:
        """Closes every connection. New ones are treated as before."""
        self._call(self._cut_open_ones())

    def silence(self) -> None:
        """Drops all that the open connections carry from now on, as a NAT that has forgotten them.

        Neither side sees the other close. New connections are treated as before.
        """
        self._call(self._silence())

    def refuse(self) -> None:
        """Closes every connection and stops listening."""
        self._call(self._refuse())

    def blackhole(self) -> None:
        """Forwards nothing and closes nothing. As after a partition, `heal` delivers it late."""
        self._call(self._set(flowing=False))

    def drop_replies(self) -> None:
        """Forwards requests only. `heal` closes the connections that have lost a reply."""
        self._call(self._set(dropping_replies=True))

    def delay(self, seconds: float) -> None:
        """Holds everything for this long in each direction."""
        self._call(self._set(delay_seconds=float(seconds)))

    def heal(self) -> None:
        """Forwards normally again, and closes the connections that were silenced."""
        self._call(self._cut(lambda connection: connection.silent))
        self._call(self._set())

    def redirect(self, target: int) -> None:
        """Sends new connections to another port of the server. The fault stays as it is."""
        self._routes = dict.fromkeys(self._routes, target)

    def connections(self) -> dict[str, int]:
        """How many connections clients have `open` now, and have made in `total`."""
        return self._call(self._count())

    def close(self) -> None:
        if not self._loop.is_closed():
            self.refuse()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _count(self) -> dict[str, int]:
        still_open = sum(not connection.closed_by_client for connection in self._connections)
        return {"open": still_open, "total": self._accepted}

    async def _silence(self) -> None:
        for connection in self._connections:
            connection.silent = True

    async def _set(
        self, flowing: bool = True, dropping_replies: bool = False, delay_seconds: float = 0
    ) -> None:
        if not dropping_replies:
            # After a gap, a client would take a later reply for the one that was lost.
            await self._cut(lambda connection: connection.lost_bytes)
        self._dropping_replies = dropping_replies
        self._delay_seconds = delay_seconds
        if flowing:
            self._flowing.set()
        else:
            self._flowing.clear()
        if not self._listeners:
            for port in self._routes:
                accept = partial(self._accept, port)
                listener = await asyncio.start_server(accept, HOST, port, backlog=socket.SOMAXCONN)
                self._listeners.append(listener)

    async def _refuse(self) -> None:
        while self._listeners:
            self._listeners.pop().close()
        await self._cut(lambda _: True)

    async def _cut_open_ones(self) -> None:
        # A client may connect again before the last of them has ended.
        await self._cut(set(self._connections).__contains__)

    async def _cut(self, chosen: Callable[[_Connection], bool]) -> None:
        while victims := [connection for connection in self._connections if chosen(connection)]:
            for connection in victims:
                connection.cut()
            await asyncio.wait([connection.task for connection in victims if connection.task])

    def _accept(
        self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        connection = _Connection([writer])
        connection.task = asyncio.create_task(self._serve(connection, port, reader))
        connection.task.add_done_callback(lambda _: self._connections.discard(connection))
        self._connections.add(connection)
        self._accepted += 1

    async def _serve(
        self, connection: _Connection, port: int, requests: asyncio.StreamReader
    ) -> None:
        to_client = connection.writers[0]
        try:
            await self._flowing.wait()
            with suppress(OSError):
                replies, to_server = await asyncio.open_connection(HOST, self._routes[port])
                connection.writers.append(to_server)
                await asyncio.gather(
                    self._forward(connection, requests, to_server, are_replies=False),
                    self._forward(connection, replies, to_client, are_replies=True),
                    return_exceptions=True,
                )
        finally:
            for writer in connection.writers:
                writer.close()

    async def _forward(
        self,
        connection: _Connection,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        are_replies: bool,
    ) -> None:
        # Reading ahead stamps each chunk as it arrives, so that delays do not add up.
        chunks: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(QUEUED_CHUNKS)
        reading = asyncio.create_task(self._read(reader, chunks))
        try:
            while True:
                due, chunk = await chunks.get()
                await asyncio.sleep(due - self._loop.time())
                await self._flowing.wait()
                if not chunk:
                    connection.closed_by_client |= not are_replies
                    if connection.silent:
                        # The other side is never told. Only a cut ends this.
                        await asyncio.Event().wait()
                    return
                if connection.silent:
                    continue
                if are_replies and self._dropping_replies:
                    connection.lost_bytes = True
                else:
                    writer.write(self._rewrite_reply(chunk) if are_replies else chunk)
                    await writer.drain()
        finally:
            reading.cancel()
            writer.close()

    async def _read(
        self, reader: asyncio.StreamReader, chunks: asyncio.Queue[tuple[float, bytes]]
    ) -> None:
        with suppress(OSError):
            while chunk := await reader.read(CHUNK_BYTES):
                await chunks.put((self._loop.time() + self._delay_seconds, chunk))
        await chunks.put((self._loop.time() + self._delay_seconds, b""))
