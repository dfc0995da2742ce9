#!/usr/bin/env bash
# Debian's packaging tools, which scripts/package-deb runs.
need_program dpkg-shlibdeps apt=dpkg-dev
