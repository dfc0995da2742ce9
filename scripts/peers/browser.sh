#!/usr/bin/env bash
# Chromium, with Playwright to drive it and axe-core to check the dashboard's accessibility.
need_node 20
need_program chromium apt=chromium
npm install --ignore-scripts --prefix . playwright-core@1.66.1 axe-core@4.14.1
