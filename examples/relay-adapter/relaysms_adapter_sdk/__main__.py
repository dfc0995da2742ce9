"""Answers one JSON-RPC request: `python -m relaysms_adapter_sdk package.module:Class`."""

import importlib
import json
import sys
from contextlib import redirect_stdout

from . import AdapterError, Code, Json


def call(entry: str, name: str, params: Json) -> object:
    module, _, adapter = entry.partition(":")
    method = getattr(getattr(importlib.import_module(module), adapter)(), name, None)
    if method is None or name.startswith("_"):
        raise AdapterError(Code.METHOD_NOT_FOUND, f"There is no method {name}.")
    return method(**params)


def failure(code: Code, message: str, data: Json | None = None) -> Json:
    return {"error": {"code": code, "message": message, "data": data}}


def respond(entry: str, line: bytes) -> Json:
    try:
        request = json.loads(line)
        identifier, name, params = request["id"], request["method"], request["params"]
    except (ValueError, KeyError, TypeError):
        return {"id": None, **failure(Code.PARSE_ERROR, "That is not a request.")}
    # Any other exception ends the process with a traceback, which the server takes as a crash.
    try:
        return {"id": identifier, "result": call(entry, name, params)}
    except AdapterError as error:
        return {"id": identifier, **failure(error.code, str(error), error.data)}


if __name__ == "__main__":
    # Standard output is for the response alone.
    with redirect_stdout(sys.stderr):
        response = respond(sys.argv[1], sys.stdin.buffer.readline())
    print(json.dumps({"jsonrpc": "2.0", **response}))
