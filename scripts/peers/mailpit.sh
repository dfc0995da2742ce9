#!/usr/bin/env bash
# Mailpit, the SMTP server that invitations and notifications are tested against.
need_program mailpit conda=mailpit brew=mailpit
