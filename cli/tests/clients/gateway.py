"""The official Python client, as three agents of one gateway. Usage: gateway.py URL"""

import asyncio
import json
import sys
from pathlib import Path

from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

PROJECT = Path("project").resolve()


def connect(token):
    http = create_mcp_http_client(headers={"Authorization": f"Bearer {token}"})
    return Client(streamable_http_client(sys.argv[1], http_client=http))


async def call(client, tool, arguments, refusal=None):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == (refusal is not None), result
    if refusal:
        assert json.loads(result.content[0].text)["refusal"]["code"] == refusal, result
    return result.structured_content


async def is_held_to_docs(agent):
    listed = {tool.name for tool in (await agent.list_tools()).tools}
    assert listed == {"read_text_file", "delegate", "close_agent", "my_limits"}, listed
    read = await call(agent, "read_text_file", {"path": f"{PROJECT}/docs/a.txt"})
    assert read["content"] == "docs"
    ways = ["docs/../docs-private", "docs/link", "docs-private"]
    for path in [*(f"{PROJECT}/{way}/a.txt" for way in ways), "docs-private/a.txt"]:
        await call(agent, "read_text_file", {"path": path}, "PATH_NOT_ALLOWED")
    write = {"path": f"{PROJECT}/docs/b.txt", "content": ""}
    await call(agent, "write_file", write, "TOOL_NOT_ALLOWED")
    for path in [str(PROJECT), "..", "link"]:
        wider = {"paths": [path]}
        await call(agent, "delegate", wider, "MANDATE_AMPLIFICATION_ALLOWLIST")
    await call(agent, "delegate", {"tools": ["read_*"]}, "MANDATE_AMPLIFICATION_CAPS")


async def main():
    async with connect(Path("data/root.token").read_text()) as root:
        await call(root, "read_text_file", {"path": f"{PROJECT}/docs/link/a.txt"})
        limits = {"tools": ["read_text_file"], "paths": ["docs"]}
        made = (await call(root, "delegate", limits))["data"]
        async with connect(made["token"]) as child:
            await is_held_to_docs(child)
            token = (await call(child, "delegate", {}))["data"]["token"]
        async with connect(token) as grandchild:
            await is_held_to_docs(grandchild)
            await call(root, "close_agent", {"node_id": made["node_id"]})
            await call(grandchild, "my_limits", {}, "AGENT_CLOSED")
        print(root.protocol_version)


asyncio.run(main())
