//! The JSON object in a mail's text.

use mail_parser::Message;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Declined;

#[derive(Deserialize)]
pub struct Forwarded {
    pub address: String,
    pub text: String,
    #[serde(default, deserialize_with = "digits")]
    pub dialing_code: Option<String>,
}

fn digits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(code) => Some(code),
        Value::Number(code) => Some(code.to_string()),
        _ => None,
    })
}

/// Mail clients wrap lines anywhere, curl quotation marks and add signatures. No field needs white
/// space, so all of it goes, and whatever surrounds the object is passed over.
pub fn read(mail: &Message) -> Result<Forwarded, Declined> {
    let object = |text: &str| {
        let plain: String = text[text.find('{')?..]
            .chars()
            .filter(|c| !c.is_whitespace())
            .map(|c| if matches!(c, '“' | '”' | '„') { '"' } else { c })
            .collect();
        serde_json::Deserializer::from_str(&plain).into_iter().next()?.ok()
    };
    let found = (0..mail.text_body_count()).find_map(|part| object(&mail.body_text(part)?));
    found.ok_or(Declined::ForGood("its text is not a JSON object with `address` and `text`"))
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;
    use mail_parser::MessageParser;

    use super::*;

    const JSON: &str = r#"{"address": "+237600000001", "text": "CQUBAAAAq80+/w==", "dialing_code": "237"}"#;

    fn read_from(headers: &str, body: &str) -> Result<Forwarded, Declined> {
        let raw = format!("From: gateway@example.com\r\n{headers}\r\n\r\n{body}\r\n");
        read(&MessageParser::new().parse(&raw).unwrap())
    }

    #[test]
    fn every_way_that_a_client_writes_it_reads_the_same() {
        let plain = "Content-Type: text/plain; charset=utf-8";
        let encoded = |encoding| format!("{plain}\r\nContent-Transfer-Encoding: {encoding}");
        let html = format!("<div>{}</div>", JSON.replace('"', "&quot;").replace(", ", ",<br>&nbsp;"));
        let parts = format!(
            "--m\r\nContent-Type: multipart/alternative; boundary=a\r\n\r\n--a\r\n{plain}\r\n\r\n{JSON}\r\n\
             --a\r\nContent-Type: text/html\r\n\r\n{html}\r\n--a--\r\n\
             --m\r\nContent-Type: image/png\r\n\r\n{{}}\r\n--m--"
        );
        for (headers, body) in [
            (plain.to_owned(), format!("\u{feff}{JSON}\r\n\r\n-- \r\nSent from my phone {{}}")),
            (plain.to_owned(), JSON.replace("AAAA", "AA\r\nAA").replace(": ", ":\r\n")),
            (plain.to_owned(), JSON.replace("\"text\"", "“text”").replace("\"237\"", "237")),
            (format!("{plain}; format=flowed; delsp=yes"), JSON.replace("dress", "dr \r\ness")),
            (encoded("quoted-printable"), JSON.replace('=', "=3D").replace("AAAA", "AA=\r\nAA")),
            (encoded("base64"), BASE64_STANDARD.encode(JSON)),
            ("Content-Type: text/html".to_owned(), html.clone()),
            ("Content-Type: multipart/mixed; boundary=m".to_owned(), parts),
        ] {
            let Forwarded { address, text, dialing_code } = read_from(&headers, &body).expect(&body);
            assert_eq!((&*address, &*text), ("+237600000001", "CQUBAAAAq80+/w=="), "{body}");
            assert_eq!(dialing_code.as_deref(), Some("237"), "{body}");
        }
    }

    #[test]
    fn other_text_is_refused_for_good() {
        for body in ["", "Hello", "{", r#"{"address": "+237600000001"}"#, &"{\"a\":".repeat(10_000)] {
            assert!(matches!(read_from("Subject: x", body), Err(Declined::ForGood(_))));
        }
    }
}
