//! A brand owns channels, templates, slots and an approval policy. Both modes share it.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::claims::ClaimId;
use crate::directory::Listed;
use crate::ids::{BrandId, OrgId, TypedId, Uuid};
use crate::members::Role;
use crate::newsletters::Theme;
use crate::slots::WeeklySlot;
use crate::time::zone_name;
use crate::{Actor, Aggregate, Problems, Refusal, Time};

pub const MAX_NAME_LENGTH: usize = 100;
const MAX_SLUG_LENGTH: usize = 64;
const MAX_UTM_DOMAINS: usize = 20;
const MAX_SLOTS: usize = 200;

/// Whose posts wait for a review. Later variants are stricter.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    utoipa::ToSchema,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum ApprovalPolicy {
    #[default]
    None,
    RequiredForEditorsAndKeys,
    RequiredForAll,
}

crate::deserialize_by_name!(ApprovalPolicy);

impl ApprovalPolicy {
    pub fn applies_to(self, author: Actor, role: Option<Role>) -> bool {
        match self {
            Self::None => false,
            Self::RequiredForEditorsAndKeys => matches!(author, Actor::Key(_)) || role == Some(Role::Editor),
            Self::RequiredForAll => true,
        }
    }
}

/// Everything about a brand that can be changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = BrandSettings)]
pub struct Settings {
    pub name: String,
    /// Works wherever the brand's id does.
    pub slug: String,
    /// An IANA zone, for slots and for dates in templates.
    pub timezone: String,
    pub approval_policy: ApprovalPolicy,
    /// Links to these domains and their subdomains get UTM tags.
    pub utm_domains: Vec<String>,
    pub slots: Vec<WeeklySlot>,
}

/// The fields to set. Those left out stay as they are.
#[derive(Clone, Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = BrandRequest)]
pub struct Changes {
    /// Needed for a new brand.
    pub name: Option<String>,
    /// Lowercase letters, digits and hyphens. A new brand's comes from its name.
    pub slug: Option<String>,
    /// `UTC` for a new brand.
    pub timezone: Option<String>,
    /// Loosening it takes `posts:approve`.
    pub approval_policy: Option<ApprovalPolicy>,
    pub utm_domains: Option<Vec<String>>,
    /// Monday to Friday at 09:00 and 13:00 for a new brand.
    pub slots: Option<Vec<WeeklySlot>>,
}

impl Settings {
    pub fn new(changes: &Changes) -> Result<Self, Refusal> {
        let slug = slug_from_name(changes.name.as_deref().unwrap_or_default());
        Self { slug, timezone: "UTC".into(), slots: WeeklySlot::defaults(), ..Self::default() }
            .changed(changes)
    }

    pub fn changed(&self, changes: &Changes) -> Result<Self, Refusal> {
        let mut problems = Problems::default();
        let name = checked_name("name", changes.name.as_ref().unwrap_or(&self.name), &mut problems);

        let slug = changes.slug.as_ref().unwrap_or(&self.slug).trim().to_lowercase();
        let follows_from_no_name = name.is_empty() && changes.slug.is_none();
        if (slug.is_empty() || slug != slugify(&slug)) && !follows_from_no_name {
            let rule =
                format!("Give a slug of up to {MAX_SLUG_LENGTH} letters (a to z), digits and hyphens.");
            problems.add("invalid_slug", "slug", rule);
        }

        let typed_zone = changes.timezone.as_ref().unwrap_or(&self.timezone).trim();
        let timezone = zone_name(typed_zone);
        if timezone.is_none() {
            let cause = format!("`{typed_zone}` is not an IANA time zone, such as `America/New_York`.");
            problems.add("invalid_timezone", "timezone", cause);
        }

        let utm_domains = domains(changes.utm_domains.as_ref().unwrap_or(&self.utm_domains), &mut problems);

        let mut slots = changes.slots.as_ref().unwrap_or(&self.slots).clone();
        slots.sort();
        slots.dedup();
        problems.limit_count("slots", slots.len(), MAX_SLOTS);

        problems.finish()?;
        let approval_policy = changes.approval_policy.unwrap_or(self.approval_policy);
        Ok(Self { name, slug, timezone: timezone.unwrap_or_default(), approval_policy, utm_domains, slots })
    }

    pub fn zone(&self) -> TimeZone {
        // The name was checked when it was set, and zones are only ever added to the database.
        TimeZone::get(&self.timezone).unwrap_or(TimeZone::UTC)
    }
}

/// A name for people: trimmed, not empty and not too long.
pub fn checked_name(param: &str, typed: &str, problems: &mut Problems) -> String {
    let name = typed.trim();
    if name.is_empty() {
        problems.add("required", param, format!("`{param}` is needed."));
    }
    problems.limit_length(param, name, MAX_NAME_LENGTH);
    name.into()
}

/// Accents are dropped. A name that leaves nothing, as one in Japanese does, gives a digest of itself.
fn slug_from_name(name: &str) -> String {
    let slug = slugify(&name.nfkd().filter(|c| !is_combining_mark(*c)).collect::<String>());
    if !slug.is_empty() {
        return slug;
    }
    let digest = Sha256::digest(name.trim());
    format!("brand-{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2])
}

fn slugify(name: &str) -> String {
    let lowercase = name.to_lowercase();
    let words: Vec<_> =
        lowercase.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = words.join("-");
    slug[..slug.len().min(MAX_SLUG_LENGTH)].trim_end_matches('-').into()
}

fn domains(typed: &[String], problems: &mut Problems) -> Vec<String> {
    problems.limit_count("utm_domains", typed.len(), MAX_UTM_DOMAINS);
    let mut domains = Vec::new();
    for (index, typed) in typed.iter().take(MAX_UTM_DOMAINS).enumerate() {
        let bare = typed.trim().rsplit("://").next().unwrap_or_default().trim_end_matches(['/', '.']);
        match url::Host::parse(bare) {
            Ok(url::Host::Domain(domain)) if domain.len() <= 253 && !domain.contains('*') => {
                domains.push(domain)
            }
            _ => problems.add(
                "invalid_domain",
                format!("utm_domains[{index}]"),
                "Give a domain alone, such as `example.com`. Its subdomains are included.",
            ),
        }
    }
    domains.sort();
    domains.dedup();
    domains
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Brand {
    pub settings: Settings,
    #[serde(default)]
    pub email_theme: Theme,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BrandEvent {
    Created(Settings),
    Updated(Settings),
    EmailThemeSet(Theme),
}

impl Aggregate for Brand {
    const KIND: &'static str = "brand";
    type Id = BrandId;
    type Event = BrandEvent;

    fn evolve(&mut self, event: &BrandEvent, at: Time) {
        match event {
            BrandEvent::Created(settings) => {
                *self = Self { settings: settings.clone(), created_at: at, ..Self::default() }
            }
            BrandEvent::Updated(settings) => self.settings = settings.clone(),
            BrandEvent::EmailThemeSet(theme) => self.email_theme = theme.clone(),
        }
    }
}

impl Listed for Brand {
    fn group(&self, org: OrgId) -> Option<Uuid> {
        Some(slug_claim(org, &self.settings.slug).uuid())
    }
}

pub fn slug_claim(org: OrgId, slug: &str) -> ClaimId {
    ClaimId::of(org, "brand slug", slug)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn new(request: serde_json::Value) -> Result<Settings, Refusal> {
        Settings::new(&serde_json::from_value(request).unwrap())
    }

    #[test]
    fn values_as_people_type_them_are_cleaned() {
        let brand = new(json!({
            "name": " Acme & Sons ", "timezone": " america/new_york", "approval_policy": "Required_For_All",
            "utm_domains": ["https://Example.com/", "example.com"],
            "slots": [{"weekday": "Mon", "time": "9:00"}, {"weekday": "monday", "time": "09:00"}],
        }))
        .unwrap();

        assert_eq!(
            json!(brand),
            json!({
                "name": "Acme & Sons", "slug": "acme-sons", "timezone": "America/New_York",
                "approval_policy": "required_for_all", "utm_domains": ["example.com"],
                "slots": [{"weekday": "monday", "time": "09:00"}],
            })
        );
    }

    #[test]
    fn a_name_in_any_script_gives_a_slug() {
        for (name, slug) in [("Café Zürich", "cafe-zurich"), ("日本語", "brand-77710a")] {
            assert_eq!(new(json!({"name": name})).unwrap().slug, slug);
        }
    }

    #[test]
    fn every_problem_is_reported_at_once() {
        let refusal =
            new(json!({"slug": "a_b", "timezone": "Mars", "utm_domains": ["a.com/x"]})).unwrap_err();

        let params: Vec<_> =
            refusal.problems().iter().map(|problem| problem.param.as_deref().unwrap()).collect();
        assert_eq!(params, ["name", "slug", "timezone", "utm_domains[0]"]);
    }
}
