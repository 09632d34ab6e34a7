"""Answers each line on loopback a moment later, unless it raises an exception or crashes."""

import asyncio
import os
import signal
import sys
import traceback


async def serve(reader, writer):
    line = await reader.readline()
    await asyncio.sleep(0.01 if line == b"ping\n" else 1)
    try:
        if line.startswith(b"key"):
            print({}[line])
        if line.startswith(b"zero"):
            print(1 / 0)
    except (KeyError, ZeroDivisionError):
        traceback.print_exc()
        os._exit(1)
    if line == b"crash now\n":
        os.abort()
    writer.write(b"done\n")
    writer.close()


async def main():
    signal.signal(signal.SIGQUIT, lambda *_: print("dumped", flush=True))
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


asyncio.run(main())
