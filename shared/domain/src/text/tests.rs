use proptest::prelude::*;
use strum::VariantArray;
use unicode_segmentation::UnicodeSegmentation;

use super::bluesky::{Facet, Feature, rich_text};
use super::*;
use crate::Platform::*;

const FAMILY: &str = "👨‍👩‍👧‍👦";

fn rules(platform: Platform) -> Rules {
    Rules::of(platform, Limits::default())
}

fn codes(fitted: &Fitted) -> Vec<&'static str> {
    fitted.violations.iter().map(|violation| violation.code).collect()
}

fn features(text: &str) -> Vec<Feature> {
    rich_text(text).facets.into_iter().map(|facet| facet.feature).collect()
}

#[test]
fn each_platform_counts_in_its_own_way() {
    let long_link = format!("https://example.com/{}", "a".repeat(80));
    for (platform, text, length) in [
        (Bluesky, "é 🎉 https://example.com/a, #rust @alice.example.com", 51),
        (Bluesky, FAMILY, 1),
        (Bluesky, &long_link, 31),
        (Mastodon, "e\u{301}🇬🇧", 2),
        (Mastodon, "http://a.co", 23),
        (Mastodon, &long_link, 23),
        (Mastodon, "example.com", 11),
        (Mastodon, "http://localhost/a", 18),
        (Mastodon, "hi @alice@example.social.", 10),
        (Mastodon, "a/@alice@example.social", 23),
        (Gab, "(https://example.com/a)", 25),
        (X, "日本語", 6),
        (X, "example.com", 23),
        (X, "see https://example.com/a_(b).", 28),
        (X, "me@example.com notes.txt", 24),
        (X, "…", 2),
        (X, "e\u{301}", 1),
        (X, FAMILY, 2),
        (Threads, "é’🎉", 6),
        (Threads, FAMILY, 25),
        (Linkedin, "(a_b)", 8),
        (LinkedinPages, "#é C#", 6),
        (Slack, "<a> & é", 17),
        (Facebook, FAMILY, 7),
        (Instagram, "🎉", 1),
        (Pinterest, "e\u{301}", 2),
        (Youtube, "é", 1),
        (Tiktok, "🎉", 2),
        (Discord, "🎉a_b", 5),
        (Telegram, "é🎉", 3),
    ] {
        assert_eq!(rules(platform).length(text), length, "{platform}: {text}");
    }
}

#[test]
fn a_long_link_on_bluesky_is_shortened_and_its_facet_holds_all_of_it() {
    let url = format!("https://example.com/{}", "p".repeat(123));
    let text = format!("{} {url}", "a".repeat(250));

    let fitted = fit(&[&text], Fit::Error, &rules(Bluesky));
    let rich = rich_text(&fitted.parts[0]);

    assert_eq!((codes(&fitted), &fitted.parts[0]), (vec![], &text));
    assert_eq!(&rich.text[251..], "example.com/pppppppppppppppppp…");
    assert_eq!(rich.facets, [Facet { start: 251, end: rich.text.len(), feature: Feature::Link(url) }]);
    assert_eq!(as_shown(Bluesky, &text), rich.text);
    assert_eq!(fitted.lengths, [rich.text.graphemes(true).count()]);
    assert_eq!(as_shown(Mastodon, &text), text);
}

#[test]
fn a_shortened_link_shows_all_of_its_host() {
    let shown = as_shown(Bluesky, "https://accounts.example.com.a-very-long-name.example/sign-in/now");
    assert_eq!(shown, "accounts.example.com.a-very-long-name.example/…");
}

#[test]
fn a_short_link_is_left_as_it_is_and_offsets_are_bytes() {
    let text = "🇬🇧 \u{e9} https://example.com/a #rust";
    let rich = rich_text(text);
    assert_eq!(rich.text, text);
    assert_eq!(
        rich.facets,
        [
            Facet { start: 12, end: 33, feature: Feature::Link("https://example.com/a".into()) },
            Facet { start: 34, end: 39, feature: Feature::Tag("rust".into()) },
        ]
    );
}

#[test]
fn offsets_after_a_shortened_link_come_from_the_final_text() {
    let rich = rich_text(&format!("https://example.com/{} #rust", "a".repeat(99)));
    assert_eq!(&rich.text[rich.facets[1].start..rich.facets[1].end], "#rust");
}

#[test]
fn every_bluesky_link_is_an_address_that_a_server_accepts() {
    assert_eq!(features("httpbin.org"), [Feature::Link("https://httpbin.org".into())]);
    assert_eq!(features("Https://example.com"), [Feature::Link("https://example.com".into())]);
    assert_eq!(features("@Alice.Example.COM"), [Feature::Mention("alice.example.com".into())]);
    assert_eq!(features("https://. https:///a http.client console.log(user.id) #1 @alice"), []);
}

#[test]
fn bluesky_also_limits_bytes() {
    let text = FAMILY.repeat(121);
    let violations = fit(&[&text], Fit::Error, &rules(Bluesky)).violations;
    assert_eq!((violations[0].length, violations[0].limit), (Some(3025), Some(3000)));
    assert_eq!(fit(&[&text], Fit::Thread, &rules(Bluesky)).lengths, [120, 1]);
}

#[test]
fn a_server_that_reports_a_higher_limit_gets_the_text_whole() {
    let text = "a".repeat(1200);
    let reported =
        Rules::of(Mastodon, Limits { characters: Some(5000), url_length: Some(30), ..Limits::default() });
    let fitted = fit(&[&text], Fit::Thread, &reported);
    assert_eq!((codes(&fitted), fitted.parts), (vec![], vec![text]));
    assert_eq!(reported.length("https://example.com"), 30);
    assert_eq!(Rules::of(Mastodon, Limits { characters: Some(0), ..Limits::default() }).limit, 500);
}

#[test]
fn a_telegram_caption_is_shorter_than_a_message() {
    let text = ["a".repeat(1025)];
    let with_photo = rules(Telegram).with_media();
    assert!(fit(&text, Fit::Error, &rules(Telegram)).violations.is_empty());
    assert_eq!(fit(&text, Fit::Error, &with_photo).violations[0].limit, Some(1024));
    assert_eq!(fit(&["a".repeat(6000)], Fit::Thread, &with_photo).lengths, [1024, 4096, 880]);
}

#[test]
fn every_part_is_checked() {
    let parts = ["one".to_owned(), "a".repeat(495) + "’’’", "b".repeat(501)];
    let at_fault = |platform| -> Vec<_> {
        fit(&parts, Fit::Error, &rules(platform)).violations.iter().map(|v| (v.part, v.length)).collect()
    };
    assert_eq!(at_fault(Bluesky), [(Some(1), Some(498)), (Some(2), Some(501))]);
    assert_eq!(at_fault(Mastodon), [(Some(2), Some(501))]);
    assert_eq!(at_fault(Threads), [(Some(2), Some(501))]);
}

#[test]
fn text_that_looks_like_markup_stays_text() {
    let text = "v2 (beta) <b> a_b & [x]";
    for &platform in Platform::VARIANTS {
        let fitted = fit(&[text], Fit::Error, &rules(platform).with_media());
        assert_eq!((codes(&fitted), &*as_shown(platform, &fitted.parts[0])), (vec![], text));
    }
    assert_eq!(discord::escape(text), r"v2 (beta) \<b> a\_b & \[x]");
}

#[test]
fn discord_escapes_blocks_and_emoji_names_but_not_links() {
    assert_eq!(discord::escape("# a\n - b\n12. c\n> d\n#e -f"), "\\# a\n \\- b\n12\\. c\n\\> d\n#e -f");
    assert_eq!(discord::escape(":tada: 10:30:00 <@1>"), r"\:tada: 10:30:00 \<@1>");
    assert_eq!(discord::escape("*https://example.com/a_b~c *"), r"\*https://example.com/a_b~c \*");
}

#[test]
fn all_violations_are_listed_at_once() {
    let parts = ["a".repeat(2201), "b".to_owned()];
    let fitted = fit(&parts, Fit::Error, &rules(Instagram));
    assert_eq!(codes(&fitted), ["too_long", "threads_unsupported", "media_required"]);
    assert_eq!(fitted.violations[0].message, "The text has 2201 characters; the limit on instagram is 2200.");
    assert_eq!(
        codes(&fit(&["a".repeat(3001)], Fit::Thread, &rules(Linkedin))),
        ["too_long", "threads_unsupported"]
    );
    assert_eq!(codes(&fit(&["a"; 26], Fit::Error, &rules(X))), ["thread_too_long"]);
    assert_eq!(codes(&fit(&["word ".repeat(9000)], Fit::Thread, &rules(X))), ["thread_too_long"]);
}

#[test]
fn text_may_be_empty_only_beside_media() {
    assert_eq!(codes(&fit(&["\u{feff} \r\n"], Fit::Error, &rules(Bluesky))), ["empty"]);
    let beside_media = fit(&[""; 0], Fit::Error, &rules(Instagram).with_media());
    assert_eq!((codes(&beside_media), beside_media.parts), (vec![], vec![String::new()]));
    assert_eq!(codes(&fit(&[""], Fit::Error, &rules(Youtube).with_media())), ["empty"]);
}

#[test]
fn the_first_line_on_youtube_is_a_title() {
    let text = [format!("{}\nAbout it", "word ".repeat(30))];
    let video = rules(Youtube).with_media();
    assert_eq!(fit(&text, Fit::Error, &video).violations[0].limit, Some(100));
    assert_eq!(fit(&text, Fit::Truncate, &video).parts, [format!("{}word…\nAbout it", "word ".repeat(19))]);
}

#[test]
fn a_description_on_youtube_is_truncated_to_its_bytes() {
    let (text, video) = ([format!("Title\n{}", "слово ".repeat(600))], rules(Youtube).with_media());
    assert_eq!(fit(&text, Fit::Error, &video).violations[0].length, Some(6599));

    let fitted = fit(&text, Fit::Truncate, &video);

    assert_eq!(fitted.violations, []);
    assert_eq!(fitted.parts, [format!("Title\n{}слово…", "слово ".repeat(453))]);
    let unbroken = fit(&[format!("Title\n{}", "字".repeat(2000))], Fit::Truncate, &video);
    assert_eq!(unbroken.parts, [format!("Title\n{}…", "字".repeat(1665))]);
}

#[test]
fn truncating_keeps_the_most_whole_words() {
    let fitted = fit(&["word ".repeat(100)], Fit::Truncate, &rules(Bluesky));
    assert_eq!(fitted.parts, [format!("{}word…", "word ".repeat(59))]);
}

#[test]
fn an_ellipsis_does_not_join_a_link() {
    let text = format!("{} https://example.com/a {}", "a".repeat(270), "b".repeat(20));
    let fitted = fit(&[text], Fit::Truncate, &rules(Bluesky));
    assert_eq!(features(&fitted.parts[0]), [Feature::Link("https://example.com/a".into())]);
    assert!(fitted.parts[0].ends_with('…'));
}

#[test]
fn a_thread_is_greedy_and_keeps_the_authors_breaks() {
    let fitted = fit(&["First", " ", &"word ".repeat(100)], Fit::Thread, &rules(Bluesky));
    assert_eq!(fitted.lengths, [5, 299, 199]);
}

#[test]
fn text_without_spaces_is_cut_around_its_links() {
    let url = format!("https://example.com/{}", "a".repeat(40));
    let fitted = fit(&[format!("新 {}({url})以上", "語".repeat(1980))], Fit::Thread, &rules(Discord));
    assert_eq!(fitted.parts, [format!("新 {}(", "語".repeat(1980)), format!("{url})以上")]);
}

#[test]
fn a_fit_is_read_in_any_case_and_survives_a_snapshot() {
    assert_eq!(serde_json::from_str::<Fit>("\" Thread\"").unwrap(), Fit::Thread);
    assert_eq!(postcard::from_bytes::<Fit>(&postcard::to_stdvec(&Fit::Truncate).unwrap()), Ok(Fit::Truncate));
}

/// Work that grew with the square of the size would take hours here.
#[test]
fn hostile_text_is_dealt_with() {
    for unit in ["a", "a.", "(a.b", "a.co/(", "http://", "@a", "#", ":a", "\u{301}", "🇬", "é.", "a_", " \n."]
    {
        let text = [unit.repeat(100_000 / unit.len())];
        for platform in [Bluesky, Mastodon, X, Discord] {
            let fitted = fit(&text, Fit::Thread, &rules(platform));
            assert!(fitted.parts.len() <= MAX_PARTS + 1, "{platform}: {unit}");
        }
    }
}

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        8 => "[a-z]{1,12} ",
        2 => "[ -~\n]{1,6}",
        1 => "[a-z]{200,400}",
        1 => "[日本語]{1,200}",
        1 => " https://example\\.com/[a-z_]{0,80}[a-z] ",
        2 => prop::sample::select(vec![FAMILY, "🇬🇧", "e\u{301}", "#tag ", "@a@b.social ", "a.com ", "\n\n"])
            .prop_map(str::to_owned),
    ];
    prop::collection::vec(piece, 1..60).prop_map(|pieces| pieces.concat() + ".")
}

fn platform() -> impl Strategy<Value = Platform> {
    prop::sample::select(Platform::VARIANTS)
}

fn visible(text: &str) -> Vec<&str> {
    text.graphemes(true).filter(|grapheme| !grapheme.trim().is_empty()).collect()
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 96, ..crate::seeded() })]

    #[test]
    fn a_thread_fits_and_loses_no_grapheme_or_link(
        text in text(),
        platform in prop::sample::select(vec![Bluesky, Mastodon, X, Threads, Discord, Telegram]),
    ) {
        let fitted = fit(&[&text], Fit::Thread, &rules(platform).with_media());
        prop_assert_eq!(&fitted.violations, &[]);
        let rejoined: Vec<_> = fitted.parts.iter().flat_map(|part| visible(part)).collect();
        prop_assert_eq!(rejoined, visible(&text));
        for link in links::find(&text) {
            prop_assert!(fitted.parts.iter().any(|part| part.contains(&text[link.clone()])));
        }
        prop_assert_eq!(&fit(&fitted.parts, Fit::Error, &rules(platform).with_media()), &fitted);
    }

    #[test]
    fn truncated_text_fits_and_is_a_start_of_the_original(text in text(), platform in platform()) {
        let fitted = fit(&[&text], Fit::Truncate, &rules(platform).with_media());
        prop_assert_eq!(&fitted.violations, &[]);
        let kept = fitted.parts[0].split('…').next().unwrap_or_default();
        prop_assert!(visible(&text).starts_with(&visible(kept)));
    }

    #[test]
    fn text_as_an_editor_saves_it_gives_the_same_result(text in text(), platform in platform()) {
        let saved = format!("\u{feff} {} \r\n", text.replace('\n', "\r\n"));
        prop_assert_eq!(fit(&[saved], Fit::Thread, &rules(platform)), fit(&[text], Fit::Thread, &rules(platform)));
    }

    #[test]
    fn facets_are_in_order_and_inside_the_shown_text(text in text()) {
        let rich = rich_text(&text);
        prop_assert_eq!(&rich.text, &as_shown(Bluesky, &text));
        prop_assert!(rich.facets.windows(2).all(|pair| pair[0].end <= pair[1].start));
        prop_assert!(rich.facets.iter().all(|facet| rich.text.get(facet.start..facet.end).is_some()));
    }

    #[test]
    fn any_text_can_be_counted_and_escaped(text in "(\\PC|[ \n(#@$.:/]|https://){0,60}") {
        for &platform in Platform::VARIANTS {
            prop_assert_eq!(rules(platform).length(&text) == 0, text.is_empty());
        }
        prop_assert_eq!(linkedin::escape(&text).chars().count(), rules(Linkedin).length(&text));
        prop_assert_eq!(discord::escape(&text).chars().count(), rules(Discord).length(&text));
        prop_assert_eq!(discord::escape(&text).replace('\\', ""), text.replace('\\', ""));
    }
}
