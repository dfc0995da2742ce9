#!/usr/bin/env bash
# SeaweedFS, the S3 server that the media tests run against.
need_program weed conda=seaweedfs brew=seaweedfs
