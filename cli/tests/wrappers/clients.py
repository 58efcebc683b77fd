"""A tool for each of Python's usual HTTP clients, and two that no stand-in can answer."""

import socket
import ssl

import aiohttp
import certifi
import httpx
import requests
from mcp.server.mcpserver import MCPServer

URL = "https://api.example.com/thing"
server = MCPServer("clients", log_level="CRITICAL")


@server.tool()
def with_httpx() -> str:
    """Asks in HTTP/2."""
    answer = httpx.Client(http2=True).get(URL)
    assert answer.http_version == "HTTP/2"
    return answer.json()["name"]


@server.tool()
def with_requests() -> str:
    """Asks an address, in plain HTTP."""
    return requests.get(URL).json()["name"] + requests.get("http://192.0.2.9:8080/").json()["name"]


@server.tool()
def with_certifi() -> str:
    """Names the file of its authorities itself."""
    return requests.get(URL, verify=certifi.where()).json()["name"]


@server.tool()
async def with_aiohttp() -> str:
    """Asks."""
    async with aiohttp.ClientSession() as session, session.get(URL) as answer:
        return (await answer.json())["name"]


@server.tool()
def trusting_nobody() -> str:
    """Has no authorities."""
    return httpx.get("https://pinned.example.com", verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)).text


@server.tool()
def without_http() -> str:
    """Speaks a protocol of its own."""
    with socket.create_connection(("queue.example.com", 7000)) as connection:
        connection.sendall(b"\x00\x01hello")
        return str(connection.recv(1)[0])


server.run()
