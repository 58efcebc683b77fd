"""The official Python client boots hello.elf on QEMU. Usage: proving.py HALLMARK"""

import asyncio
import sys

from mcp import Client, StdioServerParameters

SERVER = StdioServerParameters(
    command=sys.argv[1], args=["serve", "proving", "--data-dir", "bench"]
)


async def main():
    async with Client(SERVER) as client:

        async def call(tool, **arguments):
            """The client holds each result to the tool's output schema."""
            envelope = (await client.call_tool(tool, arguments)).structured_content
            assert envelope["ok"], envelope
            return envelope["data"]

        found = await call("bench_discover", mandate_ref="m")
        board = {"board_id": found["boards"][0]["board_id"]}
        opened = await call("session_open", mandate=found["mandate"], **board)
        session = {"session_id": opened["session_id"]}
        await call("target_attest", **session)
        targets = (await call("target_connect", **session))["targets"]
        core = {"target_id": targets[0]["target_id"], **session}
        artifact = {"artifact_ref": "hello.elf", "pin_ref": "hello.elf"}
        await call("artifact_load", artifact_class="elf", **artifact, **board, **core)
        await call("target_run", **core)
        assert (await call("console_read", wait_for="passed", **session))["matched"]
        print((await call("session_close", **session))["pack_path"])


asyncio.run(main())
