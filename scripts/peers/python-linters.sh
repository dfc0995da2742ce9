#!/usr/bin/env bash
# Ruff and mypy, which check the Python files.
need_python 3.11
pip install --quiet ruff==0.17.5 mypy==2.4.1
