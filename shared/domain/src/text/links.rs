//! Finding web links in text.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};

/// X and Mastodon take nothing longer than this for a link.
pub(super) const MAX_URL_BYTES: usize = 4096;

/// Where the `http` and `https` links are, in order.
pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let links = text.contains("://").then(|| LinkFinder::new().kinds(&[LinkKind::Url]).links(text));
    links.into_iter().flatten().filter_map(|link| {
        // A scheme may have dots and hyphens, so the finder takes in the "see." of "see.https://".
        let scheme = link.as_str().split(':').next()?;
        let start = link.start() + scheme.rfind(['.', '-', '+']).map_or(0, |joint| joint + 1);
        after_scheme(&text[start..]).map(|_| start..link.end())
    })
}

/// What follows a leading `http://` or `https://`.
pub(super) fn after_scheme(text: &str) -> Option<&str> {
    ["https://", "http://"].into_iter().find_map(|scheme| {
        let (head, rest) = text.split_at_checked(scheme.len())?;
        head.eq_ignore_ascii_case(scheme).then_some(rest)
    })
}

/// The start of `text` for as long as `keep` holds.
pub(super) fn leading(text: &str, keep: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !keep(c)).unwrap_or(text.len())]
}

/// Whether `label` is a top-level domain, in any letter case and script.
pub(super) fn is_top_level(label: &str) -> bool {
    const MAX_LABEL_BYTES: usize = 63;
    if label.is_ascii() {
        return tld::exist_case_insensitive(label);
    }
    label.len() <= MAX_LABEL_BYTES
        && matches!(url::Host::parse(label), Ok(url::Host::Domain(ascii)) if tld::exist(&ascii))
}
