//! Checks a mail's DKIM signature against DNS, for operators who do not rely on their server's verdict.

use mail_auth::common::crypto::Algorithm;
use mail_auth::{AuthenticatedMessage, DkimResult, MessageAuthenticator};

use crate::Declined;
use crate::sender::covers;

/// Each costs a look-up.
const MAX_SIGNATURES: usize = 4;

pub async fn verify(dns: &MessageAuthenticator, raw: &[u8], from_domain: &str) -> Result<(), Declined> {
    let unsigned = Declined::ForGood("it has no valid DKIM signature for its From domain");
    // This leaves out signatures with a body length, after which anything could be added.
    let Some(mut mail) = AuthenticatedMessage::parse(raw) else { return Err(unsigned) };
    mail.dkim_headers.retain(|signature| covers(&signature.header.d.to_ascii_lowercase(), from_domain));
    // RFC 8301 forbids verifying with SHA-1.
    mail.dkim_headers.retain(|signature| signature.header.a != Algorithm::RsaSha1);
    mail.dkim_headers.truncate(MAX_SIGNATURES);
    let outputs = dns.verify_dkim(&mail).await;
    if outputs.iter().any(|output| *output.result() == DkimResult::Pass) {
        Ok(())
    } else if outputs.iter().any(|output| matches!(output.result(), DkimResult::TempError(_))) {
        Err(Declined::ForNow("DNS did not answer for its DKIM key"))
    } else {
        Err(unsigned)
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;
    use mail_auth::common::crypto::Ed25519Key;
    use mail_auth::common::headers::HeaderWriter;
    use mail_auth::dkim::DkimSigner;
    use mail_auth::hickory_resolver::config::{NameServerConfig, ResolverConfig, ResolverOpts};
    use mail_auth::hickory_resolver::proto::op::{Message, ResponseCode};
    use mail_auth::hickory_resolver::proto::rr::rdata::TXT;
    use mail_auth::hickory_resolver::proto::rr::{RData, Record};
    use tokio::net::UdpSocket;

    use super::*;

    const MAIL: &str = "From: phone@sms.gateway.example\r\nSubject: SMS\r\n\r\n{\"text\": \"one\"}\r\n";

    /// A name server on loopback that has `record` for every selector but `down`, for which it fails.
    async fn resolver(record: String) -> MessageAuthenticator {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();
        tokio::spawn(async move {
            let mut packet = [0; 1500];
            while let Ok((length, peer)) = socket.recv_from(&mut packet).await {
                let mut reply = Message::from_vec(&packet[..length]).unwrap().into_response();
                let name = reply.queries[0].name().clone();
                if name.to_string().starts_with("down.") {
                    reply.metadata.response_code = ResponseCode::ServFail;
                } else {
                    reply.add_answer(Record::from_rdata(
                        name,
                        60,
                        RData::TXT(TXT::try_new(std::iter::once(record.as_bytes())).unwrap()),
                    ));
                }
                socket.send_to(&reply.to_vec().unwrap(), peer).await.unwrap();
            }
        });
        let mut server = NameServerConfig::udp(address.ip());
        server.connections[0].port = address.port();
        MessageAuthenticator::new(
            ResolverConfig::from_parts(None, vec![], vec![server]),
            ResolverOpts::default(),
        )
        .unwrap()
    }

    #[tokio::test]
    async fn only_an_intact_signature_of_the_from_domain_or_a_parent_passes() {
        let secret = Ed25519Key::generate_pkcs8().unwrap();
        let key = || Ed25519Key::from_pkcs8_der(&secret).unwrap();
        let dns =
            resolver(format!("v=DKIM1; k=ed25519; p={}", BASE64_STANDARD.encode(key().public_key()))).await;
        let signed = |domain: &str, selector: &str| {
            let signer = DkimSigner::from_key(key()).domain(domain).selector(selector).headers(["From"]);
            signer.sign(MAIL.as_bytes()).unwrap().to_header() + MAIL
        };
        let check = async |mail: String| verify(&dns, mail.as_bytes(), "sms.gateway.example").await;

        assert_eq!(check(signed("gateway.example", "s1")).await, Ok(()));
        for mail in [
            MAIL.into(),
            signed("other.example", "s1"),
            signed("gateway.example", "s1").replace("one", "two"),
        ] {
            assert!(matches!(check(mail).await, Err(Declined::ForGood(_))));
        }
        assert!(matches!(check(signed("gateway.example", "down")).await, Err(Declined::ForNow(_))));
    }

    #[tokio::test]
    async fn an_intact_signature_with_sha1_does_not_pass() {
        let record = "v=DKIM1; p=MIGfMA0GCSqGSIb3DQEBAQUAA4GNADCBiQKBgQC5jm6ChnZqF64LY2bHXJQsmggAHA+2ra7B+\
            2CtaUgJwdtXzzBB8lBTOp9nr+vZum7kd1NAH1o83uscmOX3sJHhYGwIfGvncp2xOA9uYAGl4XNMHjigFjVh6\
            bIEAFsNI1J6pi4AagpgvNpuxH70UQVmVtf52UzIIOOzoIhPPG1hdwIDAQAB";
        let header = "DKIM-Signature: v=1; a=rsa-sha1; c=simple/simple; d=gateway.example; s=s1; h=From; \
            bh=F1GmgovM8fT7YSkUb8Z1ml5cKe4=; b=G6pT9JQHq22Pi1buCHoXShQ/fEhcTV9UG3OPhH4ibP7+9qYMZ\
            0VKICHwFCvMTese0dYKLGdJxRFhq/alsJDX1EPxm4xLLwcl34S4rVugCWIJb8rmjMi/PJzdj1QBZfvZSgce6\
            BFuh/4YJLIywyz+QIq6szkm/pTh9DQ9K01bLOE=";
        let (dns, mail) = (resolver(record.into()).await, format!("{header}\r\n{MAIL}"));

        let outcome = verify(&dns, mail.as_bytes(), "sms.gateway.example").await;

        assert!(matches!(outcome, Err(Declined::ForGood(_))));
    }
}
