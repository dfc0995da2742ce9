#!/usr/bin/env bash
# Python 3.12, which the relay's adapters run on.
need_python 3.12
