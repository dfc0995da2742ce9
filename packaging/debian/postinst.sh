#!/bin/sh
set -e
[ "$1" = configure ] || exit 0

getent passwd crier >/dev/null || adduser --quiet --system --group --no-create-home --home /var/lib/crier crier
if [ -z "$2" ]; then
  chown root:crier /etc/crier
  # A key that is left from an earlier installation still opens its secrets.
  if [ ! -s /etc/crier/master-keys ]; then
    (umask 027 && /usr/bin/crier admin keys generate >/etc/crier/master-keys)
    chown root:crier /etc/crier/master-keys
  fi
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  deb-systemd-invoke try-restart crier.service || true
fi
