#!/usr/bin/env bash
# Docker Compose, which reads docker-compose.yml without a container engine.
need_program docker-compose conda=docker-compose brew=docker-compose
