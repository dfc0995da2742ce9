#!/usr/bin/env bash
# ESLint, which lints the JavaScript that drives other peers.
need_node 20
npm install --ignore-scripts --prefix . eslint@10.16.0 @eslint/js@10.0.1 globals@17.14.0
