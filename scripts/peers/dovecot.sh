#!/usr/bin/env bash
# Debian's Dovecot, the IMAP server that the mailbox role is tested against.
# Unpacked rather than installed, since installing it would start a mail server on this machine.
apt_unpack dovecot-core dovecot-imapd || fail "Dovecot comes from apt, which this machine cannot use"
