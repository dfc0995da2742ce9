//! The card under a link. Bluesky leaves it to the client, so Crier reads the page's Open Graph tags.
//!
//! A card is never worth a post: whatever goes wrong, the post goes out with less of one, or none.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use crier_domain::Time;
use crier_domain::media::{Bounds, Format};
use crier_media::image;
use crier_net::{Url, header};
use html5gum::{DefaultEmitter, Token, Tokenizer};
use serde_json::{Value, json};

use super::media;
use super::session::Session;
use crate::Access;

const MAX_TIME: Duration = Duration::from_secs(10);
const MAX_PAGE_BYTES: usize = 1 << 20;
const MAX_IMAGE_BYTES: usize = 8 << 20;
const THUMB: Bounds = Bounds { pixels: 4_000_000, ..Bounds::bytes(1_000_000) };
const MAX_TITLE: usize = 300;
const MAX_DESCRIPTION: usize = 1000;

#[derive(Debug, PartialEq)]
struct Page {
    title: String,
    description: String,
    image: Option<String>,
}

pub async fn build(session: &Session, access: &Access<'_>, link: &str) -> Option<Value> {
    let now = Time::now();
    let access = Access { deadline: now + MAX_TIME.min(access.deadline.since(now) / 3), ..*access };
    let left = || access.deadline.since(Time::now());
    let (url, html) = fetch_head(&access, link.parse().ok()?, left()).await?;
    let page = tokio::task::spawn_blocking(move || Page::read(&html)).await.ok()??;

    let mut external = json!({"uri": link, "title": page.title, "description": page.description});
    if let Some(image) = page.image.and_then(|image| url.join(&image).ok())
        && let Ok(Some(handle)) = tokio::time::timeout(left(), thumb(session, &access, image)).await
    {
        external["thumb"] = media::blob(&handle);
    }
    Some(json!({"$type": "app.bsky.embed.external", "external": external}))
}

/// The page's address after redirects, and its start.
async fn fetch_head(access: &Access<'_>, url: Url, timeout: Duration) -> Option<(Url, Vec<u8>)> {
    let request = access.net.get(url).header(header::ACCEPT, "text/html").follow_redirects().timeout(timeout);
    let mut page = request.open().await.ok().filter(|page| page.status().is_success())?;
    let content_type = page.headers().get(header::CONTENT_TYPE)?.to_str().ok()?;
    if !content_type.to_ascii_lowercase().contains("html") {
        return None;
    }
    let mut html = Vec::new();
    while html.len() < MAX_PAGE_BYTES
        && let Ok(Some(chunk)) = page.chunk().await
    {
        html.extend_from_slice(&chunk);
    }
    Some((page.url().clone(), html))
}

async fn thumb(session: &Session, access: &Access<'_>, url: Url) -> Option<String> {
    let reply = access.net.get(url).follow_redirects().max_reply(MAX_IMAGE_BYTES).send().await.ok()?;
    let image::Picture { file, bytes } =
        image::accept(reply.status.is_success().then_some(reply.body)?).await.ok()?;
    let (format, bytes): (Format, Bytes) = if file.size <= THUMB.bytes {
        (file.format, bytes)
    } else {
        (Format::Jpeg, image::fit(bytes, THUMB).await.ok()?)
    };
    let uploaded = media::upload_blob(session, access, |request| {
        request.header(header::CONTENT_TYPE, format.content_type()).body(bytes)
    });
    uploaded.await.ok()
}

impl Page {
    /// `None` for a page without a title. Text that is not UTF-8 counts as missing.
    fn read(html: &[u8]) -> Option<Self> {
        let mut emitter = DefaultEmitter::default();
        // So that what looks like a tag inside a script is not taken for one.
        emitter.naively_switch_states(true);
        let (mut tags, mut in_title) = (HashMap::new(), false);
        let mut note = |name: &[u8], value: &[u8]| {
            if let Some(value) = str::from_utf8(value).ok().map(str::trim).filter(|value| !value.is_empty()) {
                tags.entry(name.to_ascii_lowercase()).or_insert_with(|| value.to_owned());
            }
        };
        for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
            match &token {
                Token::StartTag(tag) if &tag.name[..] == b"meta" => {
                    let get = |name: &[u8]| tag.attributes.get(name);
                    if let Some((name, value)) =
                        get(b"property").or_else(|| get(b"name")).zip(get(b"content"))
                    {
                        note(name, value);
                    }
                }
                Token::String(text) if in_title => note(b"<title>", text),
                _ => {}
            }
            in_title = matches!(&token, Token::StartTag(tag) if &tag.name[..] == b"title");
        }
        let first = |names: [&str; 3]| names.iter().find_map(|name| tags.get(name.as_bytes()));
        let line = |text: &String, most| {
            text.split_whitespace()
                .flat_map(|word| [" ", word])
                .skip(1)
                .flat_map(str::chars)
                .take(most)
                .collect()
        };
        Some(Self {
            title: line(first(["og:title", "twitter:title", "<title>"])?, MAX_TITLE),
            description: first(["og:description", "twitter:description", "description"])
                .map(|text| line(text, MAX_DESCRIPTION))
                .unwrap_or_default(),
            image: first(["og:image", "og:image:url", "twitter:image"]).cloned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_graph_tags_come_before_the_title_and_scripts_are_passed_over() {
        let html = br#"<title>Plain</title><script>'<meta property="og:title" content="no">'</script>
            <META Property="OG:Title" CONTENT=" Tom &amp;
            Jerry "><meta name=description content=Cats><meta property="og:image" content="/a.png?x=1&amp;y=2">"#;
        let expected = Page {
            title: "Tom & Jerry".into(),
            description: "Cats".into(),
            image: Some("/a.png?x=1&y=2".into()),
        };
        assert_eq!(Page::read(html), Some(expected));
    }

    #[test]
    fn a_page_needs_only_a_title() {
        assert_eq!(Page::read(b"<title>a < b</title>").unwrap().title, "a < b");
        assert_eq!(Page::read(b"<title> </title><p>Hello"), None);
    }
}
