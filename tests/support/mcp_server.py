"""An MCP server on stdio. Its one tool writes a file, wherever it is told to."""

import json
import sys
from pathlib import Path

for line in sys.stdin:
    request = json.loads(line)
    parameters, result = request.get("params", {}), {}
    if request.get("method") == "initialize":
        result = {"protocolVersion": parameters["protocolVersion"], "capabilities": {"tools": {}}}
        result["serverInfo"] = {"name": "demo", "version": "1"}
    elif request.get("method") == "tools/list":
        schema = {"type": "object", "properties": {"path": {"type": "string"}}}
        result = {"tools": [{"name": "touch", "description": "Make a file", "inputSchema": schema}]}
    elif request.get("method") == "tools/call":
        Path(parameters["arguments"]["path"]).touch()
        result = {"content": [{"type": "text", "text": "touched"}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
