#!/usr/bin/env bash
# TypeScript, which checks the JSDoc types of the dashboard's scripts.
need_node 20
npm install --ignore-scripts --prefix . typescript@7.1.2
