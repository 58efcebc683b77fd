"""The official Python client governs a tree of sub-agents. Usage: span.py HALLMARK"""

import asyncio
import json
import subprocess
import sys

from mcp import Client, StdioServerParameters

HALLMARK = sys.argv[1]
called = set()


def hallmark(line):
    return subprocess.check_output([HALLMARK, *line.split()], text=True).strip()


OWNER = hallmark("key new owner.pem")


def connect(flags):
    args = f"serve span --data-dir data --owner {OWNER} {flags}".split()
    return Client(StdioServerParameters(command=HALLMARK, args=args))


async def call(client, tool, arguments, refusal=None):
    """The client holds each result to the tool's output schema."""
    called.add(tool)
    result = await client.call_tool(tool, arguments)
    envelope = result.structured_content
    assert envelope.get("refusal", {}).get("code") == refusal, envelope
    assert result.is_error == (refusal is not None)
    return envelope.get("data")


async def proposal(client, parent, caps):
    held = await call(client, "node_effective_mandate", {"node_id": parent})
    mandate = {**held["mandate"], "caps": caps, "depth": held["mandate"]["depth"] - 1}
    budgets = held["budgets_path_minimum"]
    child = {"agent": "sub", "mandate": mandate, "budgets": budgets}
    return {"parent_id": parent, "child": child}


async def spawn(client, parent, caps):
    arguments = await proposal(client, parent, caps)
    check = await call(client, "spawn_check", arguments)
    arguments["check_id"] = check["check_id"]
    return (await call(client, "spawn_record", arguments))["node_id"]


async def refused(client, parent, caps, code):
    await call(client, "spawn_check", await proposal(client, parent, caps), code)


async def govern(operator, planner, root):
    worker = await spawn(planner, root, ["read"])
    async with connect(f"--surface agent --node {worker}") as own:
        assert len((await own.list_tools()).tools) == 6
        await refused(own, worker, ["write"], "MANDATE_AMPLIFICATION_CAPS")
        await call(own, "ancestry", {"node_id": root}, "NODE_OUT_OF_SCOPE")
        helper = await spawn(own, worker, ["read"])
        await refused(planner, root, [], "SPAWN_BUDGET_EXHAUSTED")
        chain = (await call(own, "ancestry", {"node_id": helper}))["chain"]
        evidence = await call(planner, "chain_verify", {"chain": chain})
        assert evidence["verdict"] == "VERIFIED_AS_EVIDENCE"
        await call(own, "spawn_close", {"node_id": helper})
        await spawn(own, worker, [])

        budgets = "--max-children 0 --max-subtree 2 --spawn-rate 9"
        narrow = hallmark(f"span approve budgets {root} --key owner.pem {budgets}")
        await call(operator, "budget_set", json.loads(narrow))
        revoke = json.loads(hallmark(f"span approve revoke {worker} --key owner.pem"))
        assert len((await call(operator, "root_revoke", revoke))["revoked"]) == 3
        await call(operator, "root_revoke", revoke, "OWNER_APPROVAL_INVALID")
        await refused(own, worker, [], "PARENT_MANDATE_REVOKED")


async def main():
    signed = hallmark(
        "span root --data-dir data --key owner.pem --agent planner --caps read,write "
        "--expires 1h --depth 2 --max-children 2 --max-subtree 2 --spawn-rate 9"
    )
    async with connect("--surface operator") as operator:
        assert len((await operator.list_tools()).tools) == 5
        root = (await call(operator, "root_register", json.loads(signed)))["node_id"]
        async with connect(f"--surface agent --node {root}") as planner:
            await govern(operator, planner, root)
        tree = await call(operator, "subtree", {"node_id": root})
        assert (len(tree["nodes"]), tree["active_descendants"]) == (4, 0)
        assert (await call(operator, "chain_view", {}))["ledger_chain_valid"]
        print(operator.protocol_version, len(called))


asyncio.run(main())
