#!/usr/bin/env bash
# The MCP SDK, Schemathesis, a client generator and the webhook libraries, which the API and its guides are tested with.
need_python 3.11
pip install --quiet --no-compile mcp==2.4.1 schemathesis==4.32.5 openapi-python-client==0.29.1 standardwebhooks==1.4.2
need_node 20
npm install --ignore-scripts --prefix . standardwebhooks@1.4.2
