//! What single sign-on talks to, on loopback: a real OpenID Connect provider, and a name server.

use std::sync::Arc;

use crier_engines::{Launch, Process, free_port};
use hickory_resolver::proto::op::{Message, ResponseCode};
use hickory_resolver::proto::rr::rdata::TXT;
use hickory_resolver::proto::rr::{RData, Record};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::net::UdpSocket;
use tokio_util::task::AbortOnDropHandle;

/// npm's `oidc-provider`, with the client `crier`. Any login is an account with that email.
pub struct IdentityProvider {
    pub issuer: String,
    _process: Process,
    _logs: TempDir,
}

impl IdentityProvider {
    pub const SECRET: &str = "the client's secret";

    /// `None` where the peer could not be installed.
    pub async fn start(callback: &str) -> Option<Self> {
        let peer = crier_engines::peer("oidc-provider")?;
        let (logs, port) = (TempDir::new().unwrap(), free_port().unwrap());
        let arguments =
            [peer.join("serve.mjs"), port.to_string().into(), Self::SECRET.into(), callback.into()];
        let launch = Launch::new(peer.join("bin/node"), logs.path().join("provider.log")).args(arguments);
        let mut process = launch.spawn().await.unwrap();
        process.wait_for_output("provider ready").await.unwrap();
        Some(Self { issuer: format!("http://127.0.0.1:{port}"), _process: process, _logs: logs })
    }
}

/// It knows only the TXT records that it is given, and asks no other server.
pub struct NameServer {
    /// For `CRIER_DNS_SERVER`.
    pub address: String,
    records: Arc<Mutex<Vec<(String, String)>>>,
    _task: AbortOnDropHandle<()>,
}

impl NameServer {
    pub async fn start() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let (address, records) =
            (socket.local_addr().unwrap().to_string(), Arc::<Mutex<Vec<(String, String)>>>::default());
        let known = records.clone();
        let task = tokio::spawn(async move {
            let mut packet = [0; 1500];
            while let Ok((length, peer)) = socket.recv_from(&mut packet).await {
                let mut reply = Message::from_vec(&packet[..length]).unwrap().into_response();
                let name = reply.queries[0].name().clone();
                for (_, text) in known.lock().iter().filter(|(own, _)| name.to_string() == format!("{own}."))
                {
                    let text = TXT::try_new(std::iter::once(text.as_bytes())).unwrap();
                    reply.add_answer(Record::from_rdata(name.clone(), 60, RData::TXT(text)));
                }
                if reply.answers.is_empty() {
                    reply.metadata.response_code = ResponseCode::NXDomain;
                }
                socket.send_to(&reply.to_vec().unwrap(), peer).await.unwrap();
            }
        });
        Self { address, records, _task: AbortOnDropHandle::new(task) }
    }

    pub fn publish(&self, name: &str, text: &str) {
        self.records.lock().push((name.into(), text.into()));
    }
}
