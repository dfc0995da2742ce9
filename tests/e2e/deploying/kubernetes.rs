//! Helm and kubectl, and a real kube-apiserver on loopback with no nodes.

use std::fs;
use std::path::PathBuf;

use crier_engines::{Launch, Process, free_port, peer, write_private};
use crier_tests::{Ran, eventually, finish, project_path, tool};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::certificates::Certificates;

/// The tools, with a home and a kubeconfig of their own. It names no cluster until one is started.
pub struct Kubernetes {
    bin: PathBuf,
    servers: Vec<Process>,
    home: TempDir,
}

impl Kubernetes {
    pub fn tools() -> Option<Self> {
        let (bin, home) = (peer("kubernetes")?.join("bin"), TempDir::with_prefix("crier-").unwrap());
        write_private(&home.path().join("kubeconfig"), "{apiVersion: v1, kind: Config}").unwrap();
        Some(Self { bin, servers: Vec::new(), home })
    }

    async fn run(&self, program: &str, args: &[&str], input: &str) -> Ran {
        let mut command = tool(self.bin.join(program));
        command.env("HOME", self.home.path()).env("KUBECONFIG", self.home.path().join("kubeconfig"));
        finish(command.args(args), input).await
    }

    pub async fn kubectl(&self, args: &[&str], input: &str) -> Ran {
        self.run("kubectl", args, input).await
    }

    pub async fn helm(&self, args: &[&str]) -> Ran {
        self.run("helm", args, "").await
    }

    /// Runs a command that takes the chart, such as `["install", "crier"]`.
    pub async fn chart(&self, args: &[&str], values: &Value) -> Ran {
        let (chart, file) = (project_path("helm/crier"), self.home.path().join("values.json"));
        fs::write(&file, values.to_string()).unwrap();
        self.helm(&[args, &[chart.to_str().unwrap(), "--values", file.to_str().unwrap()]].concat()).await
    }

    pub async fn start_cluster(&mut self) {
        let [client, peer, api] = [(); 3].map(|()| free_port().unwrap());
        let (client, peer) = (format!("http://127.0.0.1:{client}"), format!("http://127.0.0.1:{peer}"));
        let path = |name: &str| self.home.path().join(name).display().to_string();
        let etcd = Launch::new(self.bin.join("etcd"), path("etcd.log")).args([
            format!("--data-dir={}", path("etcd")),
            format!("--listen-client-urls={client}"),
            format!("--advertise-client-urls={client}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
        ]);

        let (certificates, token) = (Certificates::new(), format!("{:x}", rand::random::<u128>()));
        let Certificates { ca, cert, key, .. } = &certificates;
        let [ca, cert, key] = [(ca, "ca.crt"), (cert, "server.crt"), (key, "server.key")]
            .map(|(from, name)| fs::copy(from, path(name)).map(|_| path(name)).unwrap());
        fs::write(path("tokens"), format!("{token},tester,1,system:masters\n")).unwrap();
        let apiserver = Launch::new(self.bin.join("kube-apiserver"), path("apiserver.log")).args([
            format!("--etcd-servers={client}"),
            "--bind-address=127.0.0.1".into(),
            "--advertise-address=127.0.0.1".into(),
            // It would refuse to advertise loopback to pods.
            "--endpoint-reconciler-type=none".into(),
            format!("--secure-port={api}"),
            format!("--tls-cert-file={cert}"),
            format!("--tls-private-key-file={key}"),
            format!("--token-auth-file={}", path("tokens")),
            "--authorization-mode=RBAC".into(),
            format!("--service-account-issuer=https://127.0.0.1:{api}"),
            format!("--service-account-key-file={cert}"),
            format!("--service-account-signing-key-file={key}"),
            "--service-cluster-ip-range=192.0.2.0/24".into(),
        ]);
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": format!("https://127.0.0.1:{api}"), "certificate-authority": ca}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "restricted"}}],
        });
        write_private(path("kubeconfig").as_ref(), kubeconfig.to_string()).unwrap();

        let mut etcd = etcd.spawn().await.unwrap();
        etcd.wait_for_output("ready to serve client requests").await.unwrap();
        let mut apiserver = apiserver.spawn().await.unwrap();
        apiserver.wait_for_output("Serving securely").await.unwrap();
        self.servers = vec![apiserver, etcd];
        eventually("the API server is ready", async || {
            self.kubectl(&["get", "--raw", "/readyz"], "").await.success
        })
        .await;

        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "restricted", "labels": labels}});
        let objects = [namespace, operators_kind("ServiceMonitor"), operators_kind("PrometheusRule")];
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.kubectl(&["create", "--filename", "-"], &list.to_string()).await.ok();
        self.kubectl(&["wait", "--for=condition=Established", "crd", "--all", "--timeout=80s"], "")
            .await
            .ok();
    }
}

/// Makes one of the Prometheus Operator's kinds known, without its schema.
fn operators_kind(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
        "spec": {
            "group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}
