#!/usr/bin/env bash
# Prometheus's promtool, which checks the alert rules and the metrics.
# Debian's package is only unpacked, since installing it would start a server. conda-forge's has no promtool.
if ! has promtool && apt_unpack prometheus; then
  wrap_unpacked "$PEER_DIR/root" "$PEER_DIR/root/usr/bin/promtool" "$PEER_DIR/bin/promtool"
else
  need_program promtool brew=prometheus
fi
