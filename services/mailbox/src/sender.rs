//! Whether a mail really comes from an allowed sender, by the verdicts of the server that received it.

use std::borrow::Cow;

use anyhow::ensure;
use mail_parser::Message;

use crate::Declined;

#[derive(Clone, Debug)]
pub struct Senders {
    /// Addresses and whole domains.
    pub allowed: Vec<String>,
    /// The name that the receiving server gives itself in `Authentication-Results`.
    pub authserv_id: Option<String>,
    pub require_dkim: bool,
    pub require_spf: bool,
}

impl Senders {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.allowed.iter().any(|entry| !entry.trim().is_empty()),
            "CRIER_MAILBOX_SENDERS is empty, so every mail would be refused and deleted"
        );
        ensure!(
            self.authserv_id.is_some() || !(self.require_dkim || self.require_spf),
            "set CRIER_MAILBOX_AUTHSERV_ID to the name in the mail server's Authentication-Results headers"
        );
        Ok(())
    }

    /// Returns the `From` domain of a mail that passes.
    pub(crate) fn admit(&self, mail: &Message) -> Result<String, Declined> {
        let refuse = |why| Err(Declined::ForGood(why));
        // With two, the server may have checked one and the allow list the other.
        let from: Vec<_> = mail.from().iter().flat_map(|list| list.iter()).collect();
        let ([from], 1) = (&from[..], raw_headers(mail, "From").count()) else {
            return refuse("it does not have exactly one From address");
        };
        let address = from.address().unwrap_or_default().to_ascii_lowercase();
        let domain = address.rsplit_once('@').map_or("", |(_, domain)| domain);
        let mut entries = self.allowed.iter().map(|entry| entry.trim().trim_start_matches('@'));
        if domain.is_empty()
            || !entries
                .any(|entry| entry.eq_ignore_ascii_case(&address) || entry.eq_ignore_ascii_case(domain))
        {
            return refuse("its sender is not on the allow list");
        }
        let Some(server) = &self.authserv_id else { return Ok(domain.to_owned()) };

        // The server puts its own header above any that the sender wrote.
        let mut headers = raw_headers(mail, "Authentication-Results").map(|header| Results::parse(&header));
        let Some(results) = headers.find(|results| results.is_from(server)) else {
            return refuse("it has no Authentication-Results header from the configured server");
        };
        if self.require_dkim
            && !results.passed("dkim", &["header.d", "header.i"]).any(|signer| covers(signer, domain))
        {
            return refuse("DKIM did not pass for its From domain");
        }
        // Bounces often go to a subdomain.
        let is_related = |envelope| covers(envelope, domain) || covers(domain, envelope);
        if self.require_spf && !results.passed("spf", &["smtp.mailfrom"]).any(is_related) {
            return refuse("SPF did not pass for its From domain");
        }
        Ok(domain.to_owned())
    }
}

/// In order. The parser's own list leaves out those that are not UTF-8, which would let a sender hide one.
fn raw_headers<'a>(mail: &'a Message, name: &'a str) -> impl Iterator<Item = Cow<'a, str>> {
    let named = mail.headers().iter().filter(move |header| header.name().eq_ignore_ascii_case(name));
    let values = named
        .filter_map(|header| mail.raw_message.get(header.offset_start as usize..header.offset_end as usize));
    values.map(String::from_utf8_lossy)
}

/// Whether `parent` is `domain` or lies above it. Both are in lowercase.
pub(crate) fn covers(parent: &str, domain: &str) -> bool {
    domain
        .strip_suffix(parent)
        .is_some_and(|rest| rest.is_empty() || (rest.ends_with('.') && parent.contains('.')))
}

/// An `Authentication-Results` header (RFC 8601) in lowercase: its clauses, each a list of words.
struct Results(Vec<Vec<String>>);

impl Results {
    /// Comments and quoted strings repeat what the sender chose, so nothing in one may end a word.
    fn parse(header: &str) -> Self {
        let (mut clauses, mut words, mut word) = (Vec::new(), Vec::<String>::new(), String::new());
        let (mut depth, mut quoted) = (0_usize, false);
        let mut chars = header.chars().chain([';']).map(|c| c.to_ascii_lowercase());
        while let Some(c) = chars.next() {
            match c {
                '\\' if quoted || depth > 0 => word.extend(chars.next().filter(|_| quoted)),
                '"' if depth == 0 => quoted = !quoted,
                _ if quoted => word.push(c),
                '(' => depth += 1,
                ')' if depth > 0 => depth -= 1,
                _ if depth > 0 => {}
                _ if c == ';' || c.is_whitespace() => {
                    words.extend(Some(std::mem::take(&mut word)).filter(|word| !word.is_empty()));
                    if c == ';' {
                        clauses.push(std::mem::take(&mut words));
                    }
                }
                _ => word.push(c),
            }
        }
        Self(clauses)
    }

    fn is_from(&self, server: &str) -> bool {
        self.0
            .first()
            .and_then(|words| words.first())
            .is_some_and(|id| id.eq_ignore_ascii_case(server.trim()))
    }

    /// The domains for which `method` passed, each taken from the first of `properties` that is there.
    fn passed<'a>(&'a self, method: &'a str, properties: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.0.iter().skip(1).filter_map(move |words| {
            let mut pairs = words.iter().filter_map(|word| word.split_once('='));
            pairs.next().filter(|verdict| *verdict == (method, "pass"))?;
            let (_, value) =
                properties.iter().find_map(|wanted| pairs.clone().find(|(name, _)| name == wanted))?;
            value.rsplit('@').next()
        })
    }
}

#[cfg(test)]
mod tests {
    use mail_parser::MessageParser;

    use super::*;

    const DKIM: &str = "dkim=pass header.d=gateway.example";
    const SPF: &str = "spf=pass smtp.mailfrom=phone@gateway.example";

    fn senders() -> Senders {
        let allowed = vec![" Gateway.Example".into(), "one@shared.example".into()];
        Senders { allowed, authserv_id: Some("mx.example".into()), require_dkim: true, require_spf: true }
    }

    fn admit(senders: &Senders, from: &str, results: &[&str]) -> Result<String, String> {
        let results: String =
            results.iter().map(|header| format!("Authentication-Results: {header}\r\n")).collect();
        let raw = format!("{results}From: {from}\r\n\r\n{{}}");
        senders.admit(&MessageParser::new().parse(&raw).unwrap()).map_err(|why| why.to_string())
    }

    #[test]
    fn verdicts_as_real_servers_write_them_are_understood() {
        for header in [
            "mx.example;\r\n dkim=pass header.i=@gateway.example header.s=s1 header.b=\"a/b+c\";\r\n spf=pass \
             (mx.example: domain of x designates 192.0.2.1 (yes; really)) smtp.mailfrom=\"b=1@bounce.gateway.example\"",
            "MX.example 1; dkim=fail header.d=other.example; DKIM=Pass (2048-bit key; unprotected) \
             header.d=Gateway.example; spf=pass smtp.mailfrom=gateway.example",
        ] {
            let admitted =
                admit(&senders(), "Phone <PHONE@gateway.example>", &["other.example; none", header]);
            assert_eq!(admitted.as_deref(), Ok("gateway.example"));
        }
    }

    #[test]
    fn the_from_address_must_be_the_only_one_and_on_the_list() {
        let header = format!("mx.example; {DKIM}; {SPF}");
        for from in [
            "two@shared.example",
            "phone@sub.gateway.example",
            "gateway.example",
            "\"phone@gateway.example\" <x@other.example>",
            "phone@gateway.example, x@other.example",
            "x@other.example\r\nFrom: phone@gateway.example",
        ] {
            assert!(admit(&senders(), from, &[&header]).is_err(), "{from}");
        }
    }

    #[test]
    fn a_pass_for_another_domain_or_in_the_senders_own_words_does_not_count() {
        let forged = format!("mx.example; {DKIM}; {SPF}");
        for (header, why) in [
            (format!("mx.example; dkim=pass header.d=other.example; {SPF}"), "DKIM"),
            (format!("mx.example; dkim=pass header.d=way.example; {SPF}"), "DKIM"),
            (format!("mx.example; dkim=pass header.d=example; {SPF}"), "DKIM"),
            (format!("mx.example; dkim=pass; {SPF}"), "DKIM"),
            (format!("mx.example; dkim=fail (; {DKIM}) header.d=gateway.example; {SPF}"), "DKIM"),
            (format!("mx.example; {DKIM}; spf=pass smtp.mailfrom=x@other.example"), "SPF"),
            (format!("mx.example; {DKIM}; spf=fail smtp.mailfrom=\"; {SPF} \"@other.example"), "SPF"),
        ] {
            let refusal = admit(&senders(), "phone@gateway.example", &[&header, &forged]).unwrap_err();
            assert!(refusal.starts_with(why), "{header}: {refusal}");
        }
        let elsewhere = format!("mx.example.other.example; {DKIM}; {SPF}");
        assert!(admit(&senders(), "phone@gateway.example", &[&elsewhere]).unwrap_err().contains("no Auth"));
    }

    #[test]
    fn each_verdict_can_be_waived() {
        let (from, header) = ("phone@gateway.example", format!("mx.example; {DKIM}"));
        assert!(admit(&Senders { require_spf: false, ..senders() }, from, &[&header]).is_ok());
        let trusting = Senders { authserv_id: None, require_dkim: false, require_spf: false, ..senders() };
        assert!(trusting.check().is_ok() && admit(&trusting, from, &[]).is_ok());
    }

    #[test]
    fn settings_that_would_delete_every_mail_are_refused() {
        assert!(Senders { allowed: Vec::new(), ..senders() }.check().is_err());
        assert!(Senders { authserv_id: None, ..senders() }.check().is_err());
    }
}
