"""The little that an adapter needs to speak to its server: types, errors and two directories."""

import json
import os
from enum import IntEnum
from pathlib import Path
from typing import NotRequired, TypedDict

Json = dict[str, object]


class Account(TypedDict):
    identifier: str
    token: NotRequired[Json | None]
    name: NotRequired[str | None]


class Attachment(TypedDict):
    data: str
    """Standard base64."""
    filename: str
    mimetype: str


class Message(TypedDict):
    body: str
    recipient: NotRequired[str | None]
    subject: NotRequired[str | None]
    attachments: NotRequired[list[Attachment]]


class Code(IntEnum):
    # These promise that nothing was sent.
    PARSE_ERROR = -32700
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    AUTH_FAILED = -32001
    TOKEN_INVALID = -32002
    THROTTLED = -32003
    # After these the message may have gone out, so it is never sent again.
    INTERNAL = -32603
    UPSTREAM = -32004


class AdapterError(Exception):
    """A failure for the server to act on. `data` may hold `retry_after` and a refreshed `token`."""

    def __init__(self, code: Code, message: str, **data: object) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


def settings() -> Json:
    """What the operator set for the keys under `config` in adapter.toml."""
    path = Path(os.environ["RELAYSMS_ADAPTER_CONFIG_DIR"], "credentials.json")
    return dict(json.loads(path.read_text(encoding="utf-8"))) if path.exists() else {}


def state_dir() -> Path:
    """The one place whose files outlive a call. Every replica of the server sees them."""
    return Path(os.environ["RELAYSMS_ADAPTER_STATE_DIR"])
