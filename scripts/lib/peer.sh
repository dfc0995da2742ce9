# shellcheck shell=bash
# What a file in scripts/peers may call. Each works in $PEER_DIR, whose bin folder is first on PATH.

conda_install() { conda_install_into "$PEER_DIR/env" "$@"; }

apt_unpack() { apt_unpack_into "$PEER_DIR/root" "$@"; }

# need_program NAME [apt=PACKAGE] [conda=PACKAGE] [brew=PACKAGE]: leaves $PEER_DIR/bin/NAME. It takes the
# machine's own, or else the first source that works.
need_program() {
  local name=$1 source found
  shift
  for source in machine "$@"; do
    case $source in
      apt=*) system_install "${source#*=}" "" || continue ;;
      brew=*) system_install "" "${source#*=}" || continue ;;
      conda=*) conda_install "${source#*=}" || continue ;;
    esac
    if found=$(PATH="$PATH:/usr/sbin:$PEER_DIR/env/bin" command -v "$name"); then
      ln -s "$found" "$PEER_DIR/bin/$name"
      return
    fi
  done
  fail "could not install $name ($*)"
}

# need_node MAJOR: leaves node and npm of that version or later in $PEER_DIR/bin, and sets NODE_PREFIX.
need_node() {
  local bin program
  # Quiet, but `--silent` would hide why an install fails.
  export npm_config_loglevel=error npm_config_audit=false npm_config_fund=false npm_config_update_notifier=false
  if has npm && version_at_least "$1.0" node; then
    bin=$(dirname "$(node -p process.execPath)")
  elif conda_install "nodejs=$1"; then
    bin=$PEER_DIR/env/bin
  elif system_install "" "node@$1"; then
    bin=$(brew --prefix "node@$1")/bin
  else
    fail "found no Node.js $1 or later with npm: install it, or micromamba"
  fi
  for program in node npm; do
    ln -s "$(PATH="$bin:$PATH" command -v "$program")" "$PEER_DIR/bin/$program"
  done
  hash -r
  export NODE_PREFIX=${bin%/bin} npm_config_fund=false npm_config_audit=false npm_config_update_notifier=false
}

# need_python MAJOR.MINOR: makes $PEER_DIR a virtual environment of that version or later.
need_python() {
  local python
  for python in "python$1" python3; do
    if version_at_least "$1" "$python" && "$python" -c 'import ensurepip' 2>/dev/null; then break; fi
    python=
  done
  if [ -n "$python" ]; then
    python=$(command -v "$python")
  elif conda_install "python=$1"; then
    python=$PEER_DIR/env/bin/python3
  elif system_install "python$1-venv" "python@$1"; then
    python=python$1
  else
    fail "found no Python $1 or later with venv: install it, or micromamba"
  fi
  "$python" -m venv "$PEER_DIR"
  hash -r
}
