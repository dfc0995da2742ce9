#!/usr/bin/env bash
# A certified OpenID Connect provider, for single sign-on.
need_node 22
npm install --ignore-scripts --prefix . oidc-provider@9.16.1
