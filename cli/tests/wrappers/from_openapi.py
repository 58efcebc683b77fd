"""A server that FastMCP makes from an OpenAPI document."""

import httpx
from fastmcp import FastMCP

PARAMETER = {"name": "user_id", "in": "path", "required": True, "schema": {"type": "string"}}
OPERATION = {"operationId": "get_user", "parameters": [PARAMETER], "responses": {"200": {"description": "A user"}}}
DOCUMENT = {"openapi": "3.0.3", "info": {"title": "Users", "version": "1"}, "paths": {"/users/{user_id}/profile": {"get": OPERATION}}}

client = httpx.AsyncClient(base_url="https://users.example/api", timeout=3)
FastMCP.from_openapi(DOCUMENT, client=client).run(show_banner=False)
