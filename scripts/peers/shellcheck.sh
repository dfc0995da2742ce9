#!/usr/bin/env bash
# ShellCheck, which lints the scripts.
need_program shellcheck conda=shellcheck apt=shellcheck brew=shellcheck
