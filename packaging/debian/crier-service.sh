#!/bin/sh
# Runs a `crier` command as the service's user, with the service's settings.
exec systemd-run --quiet --wait --pipe --collect --same-dir --uid=crier \
  --property=EnvironmentFile=/etc/crier/crier.env /usr/bin/crier "$@"
