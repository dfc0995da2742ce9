#!/usr/bin/env bash
# Bluesky's and X's own text libraries, which Crier's counting is checked against.
need_node 22
npm install --ignore-scripts --prefix . @atproto/api@0.21.0 twitter-text@3.1.0
