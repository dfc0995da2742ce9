#!/usr/bin/env bash
# Debian's Dovecot, the IMAP server that the mailbox role is tested against.

# Installing the package would start a mail server on this machine, so it is only unpacked. Its paths are
# compiled in, so it runs in a mount namespace of its own, with its files laid over /usr.
apt_unpack dovecot-core dovecot-imapd || fail "Dovecot comes from apt, which this machine cannot use"
cat >bin/dovecot <<'WRAPPER'
#!/bin/sh
cd "$(dirname "$0")/../root" || exit
[ "$(id -u)" = 0 ] || as_user="--map-current-user --keep-caps"
exec unshare --mount $as_user sh -c \
  'mount -t overlay overlay -o lowerdir=usr:/usr /usr && exec /usr/sbin/dovecot "$@"' dovecot "$@"
WRAPPER
chmod +x bin/dovecot
bin/dovecot --version
