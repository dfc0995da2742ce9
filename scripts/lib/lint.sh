# shellcheck shell=bash
# The checks of everything that is not Rust. Each is passed over if its peer is not installed.

# Sets FILES to the project's files that match the patterns, and fails if there are none.
list_files() {
  local file pattern
  FILES=()
  while IFS= read -r file; do
    file=${file#./}
    for pattern in "$@"; do
      # shellcheck disable=SC2053 # The pattern is meant to match.
      if [[ $file == $pattern ]]; then FILES+=("$file") && break; fi
    done
  done < <(find . \( -name '.?*' ! -name .ci -o -name target -o -name node_modules \) -prune -o -type f -print)
  [ "${#FILES[@]}" != 0 ]
}

has_peer() { [ -f "$CRIER_TOOLS_DIR/peers/$1/.installed" ]; }

lint_shell() {
  has_peer shellcheck && list_files '*.sh' || return 0
  note "Linting shell scripts"
  local script
  for script in scripts/* .ci/run; do
    if [ -f "$script" ]; then FILES+=("$script"); fi
  done
  "$CRIER_TOOLS_DIR/peers/shellcheck/bin/shellcheck" --external-sources "${FILES[@]}"
}

lint_python() {
  has_peer python-linters && list_files '*.py' || return 0
  note "Linting and type-checking Python"
  local tools=$CRIER_TOOLS_DIR/peers/python-linters file
  "$tools/bin/ruff" check --quiet --no-cache "${FILES[@]}"
  for file in "${FILES[@]}"; do
    case /$file in
      */tests/*) ;;
      # One at a time, since programs in different folders share file names.
      *) "$tools/bin/mypy" --strict --no-error-summary --cache-dir target/mypy "$file" ;;
    esac
  done
}

lint_javascript() {
  has_peer eslint && list_files '*.js' '*.mjs' '*.cjs' || return 0
  note "Linting JavaScript"
  local tools=$CRIER_TOOLS_DIR/peers/eslint
  "$tools/bin/node" "$tools/node_modules/.bin/eslint" --config "$tools/eslint.config.mjs" "${FILES[@]}"
}

check_javascript_types() {
  has_peer typescript || return 0
  note "Type-checking the dashboard's scripts"
  local tools=$CRIER_TOOLS_DIR/peers/typescript
  "$tools/bin/node" "$tools/node_modules/.bin/tsc" --project services/dashboard
}
