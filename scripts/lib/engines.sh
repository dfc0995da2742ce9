# shellcheck shell=bash
# Finds or installs nats-server and Postgres. shared/engines/src/find.rs looks in the same places.

OLDEST_NATS=2.15
NATS_SOURCE=github.com/nats-io/nats-server/v2@v2.15.1
OLDEST_POSTGRES=15.0

need_engines() {
  has_nats || with_lock nats install_nats
  has_postgres || with_lock postgres install_postgres
}

has_nats() {
  local program
  # Crier itself says what is wrong with a path that the user chose.
  [ -z "${CRIER_NATS_SERVER:-}" ] || return 0
  while read -r program; do
    if version_at_least "$OLDEST_NATS" "$program"; then return 0; fi
  done < <(PATH="$PATH:/usr/sbin:/usr/local/bin:/opt/homebrew/bin" type -aP nats-server)
  return 1
}

install_nats() {
  local way
  for way in true nats_from_brew nats_from_apt nats_from_source; do
    if "$way" && has_nats; then return 0; fi
  done
  fail "could not install nats-server $OLDEST_NATS or later. Put one from the NATS project's releases on" \
    "PATH, or set CRIER_NATS_SERVER to it."
}

nats_from_brew() {
  has brew && note "Installing nats-server on this machine, with Homebrew" && brew install nats-server >&2
}

# Stable releases carry too old a server. The coming release's package needs only libc, and is signed by keys
# that the machine already has.
nats_from_apt() {
  has apt-get || return 1
  local vendor suite
  vendor=$(sed -n 's/^Vendor: //p' /etc/dpkg/origins/default 2>/dev/null)
  case $vendor in
    Debian) suite=forky ;;
    Ubuntu) suite=devel ;;
    *) return 1 ;;
  esac
  note "Unpacking nats-server from $vendor $suite into $CRIER_TOOLS_DIR/bin"
  in_scratch unpack_nats "$vendor" "$suite"
}

unpack_nats() {
  local keyring=/usr/share/keyrings/debian-archive-keyring.gpg component=main mirror program
  [ "$1" = Debian ] || keyring=/usr/share/keyrings/ubuntu-archive-keyring.gpg component=universe
  apt_private "$PWD/own" update >&2 || true
  # shellcheck disable=SC2016 # These are apt's placeholders.
  mirror=$(apt_private "$PWD/own" indextargets --format '$(RELEASE) $(REPO_URI)' "Origin: $1" |
    awk '$1 !~ /-/ && !found++ { print $2 }')
  [ -n "$mirror" ] || return 1
  echo "deb [signed-by=$keyring] $mirror $2 $component" >sources.list
  local sources=(-o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Etc::sourceparts=-)
  apt_private "$PWD/next" "${sources[@]}" update >&2 || return 1
  apt_private "$PWD/next" "${sources[@]}" -o APT::Sandbox::User="$(id -un)" download nats-server >&2 || return 1
  dpkg-deb -x nats-server_*.deb unpacked || return 1
  program=$(find unpacked -type f -path '*bin/nats-server')
  version_at_least "$OLDEST_NATS" "$program" &&
    cp "$program" "$CRIER_TOOLS_DIR/bin/nats-server.new" &&
    mv "$CRIER_TOOLS_DIR/bin/nats-server"{.new,}
}

# Go checks every module against its public checksum database.
nats_from_source() {
  has go || conda_install_into "$CRIER_TOOLS_DIR/go" go-nocgo || system_install golang-go go || return 1
  note "Building $NATS_SOURCE into $CRIER_TOOLS_DIR/bin"
  PATH="$PATH:$CRIER_TOOLS_DIR/go/bin" GOBIN="$CRIER_TOOLS_DIR/bin" GOTOOLCHAIN=auto CGO_ENABLED=0 \
    go install "$NATS_SOURCE" >&2
}

has_postgres() {
  local folder
  [ -z "${CRIER_POSTGRES_BIN:-}" ] || return 0
  for folder in "$CRIER_TOOLS_DIR/postgres/bin" /usr/lib/postgresql/*/bin {/opt/homebrew,/usr/local}/opt/postgresql*/bin \
    /Applications/Postgres.app/Contents/Versions/*/bin "$(dirname "$(command -v postgres || echo /)")"; do
    if [ -x "$folder/initdb" ] && version_at_least "$OLDEST_POSTGRES" "$folder/postgres"; then return 0; fi
  done
  return 1
}

install_postgres() {
  local ways="postgres_unpacked postgres_for_machine postgres_from_conda" way
  # Root runs Postgres as another user, who cannot reach root's tools folder.
  if is_root; then ways=postgres_for_machine; fi
  for way in true $ways; do
    if "$way" && has_postgres; then return 0; fi
  done
  fail "could not install Postgres ${OLDEST_POSTGRES%.*} or later. Install it, and set CRIER_POSTGRES_BIN to the" \
    "folder that holds postgres and initdb."
}

postgres_for_machine() { system_install postgresql postgresql@17; }

postgres_from_conda() {
  rm -rf "$CRIER_TOOLS_DIR/postgres"
  conda_install_into "$CRIER_TOOLS_DIR/postgres" postgresql
}

postgres_unpacked() {
  local folder=$CRIER_TOOLS_DIR/postgres program
  rm -rf "$folder"
  apt_unpack_into "$folder/root" postgresql && mkdir "$folder/bin.new" || return 1
  for program in "$folder"/root/usr/lib/postgresql/*/bin/*; do
    wrap_unpacked "$folder/root" "$program" "$folder/bin.new/${program##*/}" || return 1
  done
  mv "$folder/bin.new" "$folder/bin"
}
