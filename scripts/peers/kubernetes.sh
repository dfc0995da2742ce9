#!/usr/bin/env bash
# Helm, kubectl, kube-apiserver and etcd, which check the chart.
conda_install kubernetes-helm kubernetes-client kubernetes-server etcd ||
  fail "could not install them from conda-forge: install micromamba"
ln -s "$PEER_DIR"/env/bin/{helm,kubectl,kube-apiserver,etcd} "$PEER_DIR/bin"
