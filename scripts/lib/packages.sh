# shellcheck shell=bash
# Ways to get a program. Each goes through a package manager that checks what it downloads.

# system_install APT_PACKAGE BREW_PACKAGE: installs for the whole machine. With apt, that takes root or sudo.
# A name is empty if that manager has no such package.
system_install() {
  if has apt-get; then
    [ -n "$1" ] || return 1
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    if ! is_root; then
      has sudo && { sudo -n true 2>/dev/null || [ -t 0 ]; } || return 1
      apt=(sudo "${apt[@]}")
    fi
    note "Installing $1 on this machine, with apt"
    # One source that is out of reach should not stop an install from another.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends "$1" >&2
  else
    [ -n "${2:-}" ] && has brew || return 1
    note "Installing $2 on this machine, with Homebrew"
    brew install "$2" >&2
  fi
}

# apt_private STATE ARGUMENT...: apt-get, with its lists and downloads in the folder STATE. It needs no root,
# changes nothing on the machine, and checks signatures as usual.
apt_private() {
  local state=$1
  shift
  mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
  printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$state/apt.conf"
  apt-get -qq -c "$state/apt.conf" -o Debug::NoLocking=true -o Dir::State::lists="$state/lists" \
    -o Dir::Cache="$state/cache" -o Dir::Cache::archives="$state/cache/archives" "$@"
}

# in_scratch COMMAND...: runs a command in a subshell, in a new folder that is removed afterwards.
in_scratch() (
  scratch=$(mktemp -d) || return 1
  trap 'rm -rf "$scratch"' EXIT
  # As root, apt downloads as a user of its own.
  chmod 755 "$scratch" && cd "$scratch" && "$@"
)

# apt_unpack_into FOLDER PACKAGE...: unpacks packages, and whatever they need that the machine lacks.
apt_unpack_into() {
  has apt-get || return 1
  note "Unpacking ${*:2} from apt into $1"
  in_scratch download_and_unpack "$@"
}

download_and_unpack() {
  local folder=$1 archive
  shift
  apt_private "$PWD" update >&2 || true
  apt_private "$PWD" install -y --download-only --reinstall --no-install-recommends "$@" >&2 || return 1
  mkdir -p "$folder"
  for archive in cache/archives/*.deb; do
    dpkg-deb -x "$archive" "$folder" || return 1
  done
}

# wrap_unpacked FOLDER PROGRAM WRAPPER: writes a script that runs a program with the libraries unpacked in FOLDER.
wrap_unpacked() {
  local libraries
  libraries=$(find "$1" -name '*.so.*' -exec dirname {} + | sort -u | paste -sd: -)
  printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$libraries" "$2" >"$3" && chmod +x "$3"
}

# conda_install_into FOLDER PACKAGE...: installs from conda-forge, if the machine has a client for it.
conda_install_into() {
  local folder=$1 verb=create client
  shift
  [ ! -d "$folder/conda-meta" ] || verb=install
  for client in micromamba mamba conda; do
    has "$client" || continue
    note "Installing $* from conda-forge into $folder"
    "$client" "$verb" --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
    return
  done
  return 1
}
