apiVersion: v2
name: crier
description: Gets a message onto a platform once, on time, with a record of why
type: application
version: 0.1.0
appVersion: 0.1.0
# For the `sleep` hook, which lets a Service forget a pod before it stops listening.
kubeVersion: ">= 1.30.0-0"
