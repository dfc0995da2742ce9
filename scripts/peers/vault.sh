#!/usr/bin/env bash
# Vault, whose Transit engine the master key tests run against.
need_program vault conda=vault
