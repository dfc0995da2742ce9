#!/usr/bin/env bash
# Bluesky's own server (PDS) and identity directory, from npm. SQLite takes a minute to compile.
need_node 24
has c++ || system_install g++ gcc
has make || system_install make make
npm ci --ignore-scripts
# Built against the headers that came with Node.js, so that nothing else is downloaded.
npm_config_nodedir=$NODE_PREFIX npm run --silent --prefix node_modules/better-sqlite3 build-release >sqlite-build.log 2>&1 ||
  fail "could not compile SQLite: see $PEER_DIR/sqlite-build.log"
