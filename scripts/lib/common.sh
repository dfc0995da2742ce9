# shellcheck shell=bash
# What every script starts with. The scripts keep to bash 3.2, which macOS has.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CRIER_TOOLS_DIR=${CRIER_TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/crier/tools}
mkdir -p "$CRIER_TOOLS_DIR/bin"
CRIER_TOOLS_DIR=$(cd "$CRIER_TOOLS_DIR" && pwd)
export ROOT CRIER_TOOLS_DIR SQLX_OFFLINE=true
export PATH="$CRIER_TOOLS_DIR/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"

note() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null 2>&1; }

is_root() { [ "$(id -u)" = 0 ]; }

# version_at_least WANTED PROGRAM: whether `PROGRAM --version` names WANTED (such as 2.15) or later.
version_at_least() {
  local found
  found=$("$2" --version 2>/dev/null | grep -Eo '[0-9]+\.[0-9]+' | sed -n 1p) || return 1
  [ "$(printf '%s\n' "$1" "$found" | sort -t. -k1,1n -k2,2n | sed -n 1p)" = "$1" ]
}

# with_lock NAME COMMAND...: runs a command in a subshell, once no other script holds the lock. Checkouts
# share the tools folder.
with_lock() (
  lock="$CRIER_TOOLS_DIR/.$1.lock" told=
  shift
  until ln -s "$$" "$lock" 2>/dev/null; do
    [ -w "$CRIER_TOOLS_DIR" ] || fail "cannot write to $CRIER_TOOLS_DIR: set CRIER_TOOLS_DIR to a folder of yours"
    holder=$(readlink "$lock") || continue
    if kill -0 "$holder" 2>/dev/null; then
      [ -n "$told" ] || note "Waiting for process $holder, which holds $lock"
      told=yes
      sleep 1
    else
      rm -f "$lock"
    fi
  done
  trap 'rm -f "$lock"' EXIT
  "$@"
)
