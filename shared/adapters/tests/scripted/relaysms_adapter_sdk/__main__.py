"""An adapter for tests. It reports each call to the test's journal, then obeys it.

Words that begin with "!" in a message's body, or in a code or password, are orders, run in turn:

    !crash              exit with status 1 and no reply
    !hang               start a child, report its pid as a call of "child", and never end
    !flood              write to standard output without end
    !sleep=SECONDS      wait
    !hold=PORT          connect to that loopback port, and wait until the other side closes
    !refresh            return a token whose "generation" is one higher, even with an error
    !error=CODE         fail with that JSON-RPC code
    !throttle=SECONDS   fail with -32003 and that retry_after
    !times=N            obey the orders after this one only the first N times that this text is seen
    !password           (as a code) ask for a password
    !read=PATH          put in the token whether PATH could be read; likewise !write, !connect (to a
                        Unix socket) and !signal (signal 0 to a pid)
    !files=N            make N files in the state directory
    !link=PATH          make a link to PATH in the state directory

verify_code takes the code 123456, and only after send_code, which leaves a file in the state directory.
"""

import contextlib
import hashlib
import json
import os
import socket
import sys
import time
from pathlib import Path

STATE = Path(os.environ["RELAYSMS_ADAPTER_STATE_DIR"])
SETTINGS = Path(os.environ["RELAYSMS_ADAPTER_CONFIG_DIR"]) / "credentials.json"
RELEASE, JOURNAL = Path("RELEASE").read_text().split()
PROBES = {
    "read": lambda path: Path(path).read_bytes(),
    "write": lambda path: Path(path).write_text("written"),
    "connect": lambda path: socket.socket(socket.AF_UNIX).connect(path),
    "signal": lambda pid: os.kill(int(pid), 0),
}


class RefusedError(Exception):
    def __init__(self, code, **data):
        self.error = {"code": code, "message": f"scripted error {code}", "data": data}


def report(**call):
    with socket.socket() as journal:
        journal.connect(("127.0.0.1", int(JOURNAL)))
        journal.sendall(json.dumps(call).encode() + b"\n")
        journal.recv(1)


def hold(port):
    with socket.socket() as gate, contextlib.suppress(ConnectionError):
        gate.connect(("127.0.0.1", port))
        gate.recv(1)


def seen(text):
    tally = STATE / hashlib.sha256(text.encode()).hexdigest()
    with tally.open("a") as marks:
        marks.write(".")
    return tally.stat().st_size


def obey(text, token):
    """Returns the new token, if an order made one."""
    fresh = None
    for word in text.split():
        if not word.startswith("!"):
            continue
        order, _, value = word[1:].partition("=")
        if order == "times" and seen(text) > int(value):
            break
        if order == "crash":
            os._exit(1)
        elif order == "hang":
            if child := os.fork():
                report(method="child", pid=child)
            time.sleep(300)
            os._exit(1)
        elif order == "flood":
            while True:
                print("x" * 65536)
        elif order == "sleep":
            time.sleep(float(value))
        elif order == "hold":
            hold(int(value))
        elif order == "refresh":
            fresh = {**token, "generation": token.get("generation", 0) + 1}
        elif order == "error":
            raise RefusedError(int(value), token=fresh)
        elif order == "throttle":
            raise RefusedError(-32003, token=fresh, retry_after=float(value))
        elif order == "files":
            for number in range(int(value)):
                (STATE / str(number)).touch()
        elif order == "link":
            (STATE / "link").symlink_to(value)
        elif order in PROBES:
            fresh = fresh or {}
            try:
                PROBES[order](value)
                fresh[word] = True
            except PermissionError:
                fresh[word] = False
    return fresh


def account(identifier):
    return {
        "identifier": identifier,
        "token": {"access": f"scripted-token-{identifier}", "generation": 0},
    }


def answer(method, params):
    if method == "send_message":
        token = (params.get("account") or {}).get("token") or {}
        return {"token": obey(params["message"]["body"], token)}
    if method == "revoke":
        return None
    if method == "setup":
        obey(params["inputs"]["client_file"], {})
        return {"settings": json.loads(params["inputs"]["client_file"])}
    if method == "create_authorization_url":
        return {
            **params,
            "url": "https://platform.example/authorize",
            "client_id": "scripted",
            "scope": "post",
        }
    if method == "exchange_code":
        obey(params["code"], {})
        return account(f"{params['code']}@platform.example")
    pending = STATE / "pending" / params.get("phone_number", "")
    if method == "send_code":
        obey(params.get("channel") or "", {})
        pending.parent.mkdir(exist_ok=True)
        pending.write_text("123456")
        return {"message": "Code sent.", "expires_at": "2100-01-01T00:00:00+00:00"}
    if method == "verify_code":
        if params["code"] == "!password":
            return {"password_required": True}
        obey(params["code"], {})
        if not pending.exists() or pending.read_text() != params["code"]:
            raise RefusedError(-32001)
        pending.unlink()
        return account(params["phone_number"])
    if method == "verify_password":
        obey(params["password"], {})
        return account(params["phone_number"])
    raise RefusedError(-32601)


def main():
    request = json.loads(sys.stdin.buffer.readline())
    settings = json.loads(SETTINGS.read_text()) if SETTINGS.exists() else None
    report(
        **request,
        settings=settings,
        release=RELEASE,
        pid=os.getpid(),
        environment=dict(os.environ),
    )
    try:
        outcome = {"result": answer(request["method"], request["params"])}
    except RefusedError as refusal:
        outcome = {"error": refusal.error}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}))


main()
