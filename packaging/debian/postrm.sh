#!/bin/sh
set -e
if [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi
if [ "$1" = purge ]; then
  rm -rf /var/lib/crier
  [ ! -e /etc/crier/master-keys ] || echo "Kept /etc/crier/master-keys, since the log in NATS still needs it."
fi
