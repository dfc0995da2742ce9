//! Counting and facets, against Bluesky's and X's own libraries.

use std::path::Path;
use std::process::Command;

use crier_domain::Platform;
use crier_domain::text::bluesky::{Feature, rich_text};
use crier_domain::text::{Limits, Rules};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

const TEXTS: usize = 5000;

const WORDS: &str = "the release is out v2.1 3.14 e.g. U.S. notes.txt Node.js don't café cafe\u{301} naïve Ångström \
    Привет 日本語 新しい 한국어 \u{1112}\u{1161}\u{11ab} مرحبا नमस्ते क्षि ภาษาไทย … — ’ “ ™ © € ½ 100% a_b & me@example.com 1st";
/// None is newer than twitter-text's table, which counts later sequences piece by piece.
const EMOJI: &str = "🎉 🚀 ❤️ ✅ ☺ 👍🏽 🇬🇧 🇯🇵🇫🇷 👨‍👩‍👧‍👦 👩🏽‍💻 🏳️‍🌈 #️⃣ 1️⃣ ©️ 🏴󠁧󠁢󠁳󠁣󠁴󠁿";
const MARKS: &str = "#rust #Rust2027 #1 #a_b #日本語 #🎉 ＃tag #c++ #über # #rust#lang $AAPL $tsla $5 $TOOLONG @alice \
    @alice.example.com @bob.test @a-b.bsky.social @nobody.invalid";
const SCHEMES: &[&str] = &["https://", "https://", "http://", ""];
const HOSTS: &str = "example.com www.example.org a.io docs.rs Example.com sub.a-b.co.uk bücher.de x1.dev example.invalid localhost";
const TAILS: &str = "/ /a /a/b.html /a_(b) /a?x=1&y=2 ?q=1 /#top :8080/x /é /путь /a,b /~me/@you/ /a%20b \
    /a/rather/long/path/to/some/page?with=a&query=too";
const AROUND: &[(&str, &str)] = &[
    ("(", ")"),
    ("", "."),
    ("", ","),
    ("", "!"),
    ("", "?"),
    ("\"", "\""),
    ("", "..."),
    ("(", ")."),
    ("", ":"),
    ("", "。"),
    ("[", "]"),
    ("詳細は", "です"),
];
const GAPS: &[&str] = &[" ", " ", " ", " ", "\n", "\n\n", "\u{a0}", "\u{3000}", ", "];

fn texts() -> Vec<String> {
    let random = &mut StdRng::seed_from_u64(2027);
    let one_of = |list: &'static str, random: &mut StdRng| {
        *list.split(' ').collect::<Vec<_>>().choose(random).unwrap()
    };
    let mut text = || {
        let mut text = String::new();
        for _ in 0..random.random_range(1..16) {
            let (before, after) =
                if random.random_bool(0.3) { *AROUND.choose(random).unwrap() } else { ("", "") };
            text += before;
            match random.random_range(0..10) {
                0..4 => text += one_of(WORDS, random),
                4..6 => text += one_of(EMOJI, random),
                6..8 => text += one_of(MARKS, random),
                _ => {
                    text += SCHEMES.choose(random).unwrap();
                    text += one_of(HOSTS, random);
                    text += if random.random_bool(0.7) { one_of(TAILS, random) } else { "" };
                }
            }
            text += after;
            text += GAPS.choose(random).unwrap();
        }
        text
    };
    (0..TEXTS).map(|_| text()).collect()
}

fn ask(peer: &Path, oracle: &str, texts: &[&str]) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(std::io::BufWriter::new(&file), texts).unwrap();
    let ran = Command::new(peer.join("bin/node"))
        .arg(peer.join("oracle.mjs"))
        .arg(oracle)
        .arg(file.path())
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let answers: Vec<Value> = serde_json::from_slice(&ran.stdout).unwrap();
    assert_eq!(answers.len(), texts.len());
    answers
}

/// Shows the shortest texts on which the two sides differ.
fn assert_agree<'a>(results: impl Iterator<Item = (&'a str, Value, Value)>) {
    let mut differing: Vec<_> = results.filter(|(_, ours, theirs)| ours != theirs).collect();
    differing.sort_by_key(|(text, ..)| text.len());
    let shown: Vec<_> = differing
        .iter()
        .take(12)
        .map(|(text, ours, theirs)| format!("{text:?}: {ours}, not {theirs}"))
        .collect();
    assert!(differing.is_empty(), "{} texts differ:\n{}", differing.len(), shown.join("\n"));
}

#[test]
fn lengths_on_x_agree_with_twitter_text() {
    let Some(peer) = crier_engines::peer("text-oracles") else { return };
    let texts = texts();
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    let rules = Rules::of(Platform::X, Limits::default());

    let answers = ask(&peer, "x", &texts);

    assert_agree(texts.iter().zip(answers).map(|(text, theirs)| (*text, json!(rules.length(text)), theirs)));
}

#[test]
fn lengths_and_facets_on_bluesky_agree_with_atproto() {
    let Some(peer) = crier_engines::peer("text-oracles") else { return };
    let texts = texts();
    let rich: Vec<_> = texts.iter().map(|text| rich_text(text)).collect();
    let rules = Rules::of(Platform::Bluesky, Limits::default());

    let as_written = ask(&peer, "bluesky", &texts.iter().map(String::as_str).collect::<Vec<_>>());
    let as_sent = ask(&peer, "bluesky", &rich.iter().map(|rich| &*rich.text).collect::<Vec<_>>());

    let results = texts.iter().zip(&rich).zip(as_written.iter().zip(&as_sent));
    assert_agree(results.map(|((text, rich), (as_written, as_sent))| {
        let mut ours = json!({"length": rules.length(text), "facets": []});
        let mut theirs = json!({"length": as_sent["length"], "facets": as_written["facets"]});
        ours["facets"] = Value::from_iter(rich.facets.iter().map(|facet| match &facet.feature {
            Feature::Link(uri) => json!([facet.start, facet.end, "link", uri]),
            Feature::Tag(tag) => json!([facet.start, facet.end, "tag", tag]),
            Feature::Mention(handle) => json!([facet.start, facet.end, "mention", handle]),
        }));
        // The library does not shorten links, so past a shortened one only the offsets may differ.
        if rich.text != *text {
            for side in [&mut ours, &mut theirs] {
                for facet in side["facets"].as_array_mut().unwrap() {
                    facet.as_array_mut().unwrap().drain(..2);
                }
            }
        }
        (text.as_str(), ours, theirs)
    }));
    let shortened = texts.iter().zip(&rich).filter(|(text, rich)| rich.text != **text).count();
    assert!((100..TEXTS / 4).contains(&shortened), "{shortened} texts had a link shortened");
}
