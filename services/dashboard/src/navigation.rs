//! The side navigation, and the switches of org and mode.

use crier_domain::Mode;
use crier_domain::ids::OrgId;

use crate::visit::{Frame, base};

#[derive(Clone, Copy)]
enum Shown {
    /// To members who have this scope.
    With(&'static str),
    /// To the admins of the relay's org.
    InRelayOrg,
    /// To those who run the install. Its path is outside any org.
    ToOperator,
}

use Shown::{InRelayOrg, ToOperator, With};

/// A label, an icon, a path, and who sees it.
type Entry = (&'static str, &'static str, &'static str, Shown);

const SECTIONS: &[(&str, &[Entry])] = &[
    (
        "",
        &[
            ("Home", "home", "", With("posts:read")),
            ("Calendar", "calendar", "/calendar", With("posts:read")),
            ("Posts", "posts", "/posts", With("posts:read")),
            ("Newsletters", "mail", "/newsletters", With("newsletters:read")),
        ],
    ),
    (
        "Results",
        &[
            ("Reports", "chart", "/reports", With("posts:read")),
            ("Engagement", "heart", "/engagement", With("posts:read")),
            ("Web", "external", "/web", With("posts:read")),
            ("Ads", "gauge", "/ads", With("ads:read")),
        ],
    ),
    (
        "Library",
        &[
            ("Templates", "template", "/templates", With("templates:read")),
            ("Media", "image", "/media", With("posts:read")),
            ("Channels", "channel", "/channels", With("channels:read")),
            ("Brands", "brand", "/brands", With("brands:read")),
        ],
    ),
    (
        "Developers",
        &[
            ("API keys", "key", "/keys", With("keys:write")),
            ("Webhooks", "webhook", "/webhooks", With("webhooks:read")),
            ("Events", "bolt", "/events", With("events:read")),
            ("Request log", "list", "/requests", With("audit:read")),
            ("API reference", "book", "/reference", With("posts:read")),
        ],
    ),
    (
        "Organization",
        &[
            ("Members", "people", "/members", With("posts:read")),
            ("Audit log", "shield", "/audit", With("audit:read")),
            ("Settings", "settings", "/settings", With("audit:read")),
            ("Single sign-on", "lock", "/sso", With("org:write")),
            ("Relay", "relay", "/relay", InRelayOrg),
            ("Operations", "gauge", "/operator", ToOperator),
        ],
    ),
];

pub struct Link {
    pub label: &'static str,
    pub icon: &'static str,
    pub address: String,
    pub is_current: bool,
}

impl Frame {
    pub fn navigation(&self) -> Vec<(&'static str, Vec<Link>)> {
        let links =
            |entries: &[Entry]| entries.iter().filter_map(|entry| self.link(entry)).collect::<Vec<_>>();
        let sections = SECTIONS.iter().map(|(heading, entries)| (*heading, links(entries)));
        sections.filter(|(_, links)| !links.is_empty()).collect()
    }

    fn link(&self, &(label, icon, path, shown): &Entry) -> Option<Link> {
        let (is_shown, base) = match shown {
            With(scope) => (self.may(scope), self.base()),
            InRelayOrg => (
                self.place.as_ref()?.org == crier_domain::relay::org() && self.may("audit:read"),
                self.base(),
            ),
            ToOperator => (self.signed_in.as_ref()?.is_operator, ""),
        };
        is_shown.then(|| Link {
            label,
            icon,
            address: format!("{base}{path}"),
            is_current: self.section() == path,
        })
    }

    /// `/posts` for any page under it.
    fn section(&self) -> &str {
        let here = self.here();
        match here.match_indices('/').nth(1).map_or(here, |(end, _)| &here[..end]) {
            "/apps" => "/channels",
            section => section,
        }
    }

    /// The same section in the other mode, where this page's object does not exist.
    pub fn other_mode_address(&self) -> String {
        let Some(place) = &self.place else { return "/".into() };
        let is_listed =
            SECTIONS.iter().flat_map(|(_, entries)| *entries).any(|entry| entry.2 == self.section());
        let section = if is_listed && self.path.starts_with(&place.base) { self.section() } else { "" };
        base(place.org, Mode::from_livemode(!self.is_live())) + section
    }

    pub fn org_address(&self, org: &OrgId) -> String {
        base(*org, Mode::from_livemode(self.is_live()))
    }
}
