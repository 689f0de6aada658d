"""A loopback relay that makes a server seem distant: `relay.py PORT ROUND_TRIP_SECONDS`. It prints its own port."""

from __future__ import annotations

import asyncio
import contextlib
import sys


async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
    """Each chunk is delayed from its own arrival, so the delay does not limit the bandwidth."""
    loop = asyncio.get_running_loop()
    chunks: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def receive() -> None:
        with contextlib.suppress(OSError):
            while chunk := await source.read(1 << 18):
                chunks.put_nowait((loop.time() + delay, chunk))
        chunks.put_nowait((loop.time() + delay, b""))

    receiver = asyncio.create_task(receive())
    while not sink.is_closing():
        due, chunk = await chunks.get()
        if due > loop.time():
            await asyncio.sleep(due - loop.time())
        if not chunk:
            break
        sink.write(chunk)
    receiver.cancel()
    sink.close()


async def serve(port: int, round_trip: float) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # TCP's handshake takes a round trip too.
        await asyncio.sleep(round_trip)
        replies, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, requests, round_trip / 2), carry(replies, writer, round_trip / 2))

    server = await asyncio.start_server(connect, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2])))
