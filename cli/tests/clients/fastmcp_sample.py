"""A FastMCP server as its documentation suggests one: PORT TRANSPORT [CERTIFICATE KEY]."""

import sys

from fastmcp import FastMCP

server = FastMCP("sample", version="1.0")
HARMLESS = {"readOnlyHint": True, "openWorldHint": False}


@server.tool(annotations=HARMLESS)
def greet(name: str) -> str:
    """Greets someone by name."""
    return f"Hello, {name}"


port, transport, *tls = sys.argv[1:]
server.run(
    transport=transport,
    host="127.0.0.1",
    port=int(port),
    show_banner=False,
    uvicorn_config=dict(zip(["ssl_certfile", "ssl_keyfile"], tls, strict=False)),
)
