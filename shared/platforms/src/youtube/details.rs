//! What a video says of itself: its title, description and options.

use crier_domain::posts::Options;
use crier_domain::text::Violation;
use serde_json::{Value, json};

use crate::{Draft, Offer, Part};

const MAX_TAGS_LENGTH: usize = 500;
const FORBIDDEN: [char; 2] = ['<', '>'];

pub const OPTIONS: &[Offer] = &[
    Offer::text("title", "Title", 100).hint("Without it, the first line of the text is the title."),
    Offer::choice("privacy", "Privacy", &["public", "unlisted", "private"]),
    Offer::list("tags", "Tags", 250, 100),
    Offer::text("category", "Category", 4).hint("Its number, such as 28 for Science & Technology."),
    Offer::language("language", "Language"),
    Offer::flag("made_for_kids", "Made for kids"),
    Offer::flag("ai_generated", "Label as altered or synthetic"),
    Offer::flag("notify_subscribers", "Notify subscribers"),
];

/// YouTube counts a separator between tags, and quotation marks around one with a space.
fn tags_length(tags: &[&str]) -> usize {
    let lengths = tags.iter().map(|tag| tag.chars().count() + if tag.contains(' ') { 3 } else { 1 });
    lengths.sum::<usize>().saturating_sub(1)
}

fn title_and_description<'t>(text: &'t str, options: &'t Options) -> (&'t str, &'t str) {
    let (title, description) = match options.text("title") {
        Some(title) => (title, text),
        None => text.split_once('\n').unwrap_or((text, "")),
    };
    (title.trim_end(), description.trim_start())
}

pub fn check(draft: &Draft<'_>) -> Vec<Violation> {
    let (mut found, options) = (Vec::new(), draft.options);
    let forbidden = |subject: &str| format!("{subject} holds `<` or `>`, which youtube refuses.");
    if draft.parts[0].contains(FORBIDDEN) {
        found.push(Violation::new("character_unsupported", forbidden("The text")));
    }
    if options.text("title").is_some_and(|title| title.contains(FORBIDDEN)) {
        found.push(Violation::of_option("character_unsupported", "title", forbidden("The title")));
    }
    if options.list("tags").iter().any(|tag| tag.contains(FORBIDDEN)) {
        found.push(Violation::of_option("character_unsupported", "tags", forbidden("A tag")));
    }
    let length = tags_length(&options.list("tags"));
    if length > MAX_TAGS_LENGTH {
        let cause = format!("The tags count {length} characters in all; youtube takes {MAX_TAGS_LENGTH}.");
        found.push(Violation::of_option("invalid_option", "tags", cause).over(length, MAX_TAGS_LENGTH));
    }
    if options.text("category").is_some_and(|category| !category.bytes().all(|byte| byte.is_ascii_digit())) {
        found.push(Violation::of_option(
            "invalid_option",
            "category",
            "A category on youtube is a number, such as 28.",
        ));
    }
    found
}

/// The video resource of `videos.insert`.
pub fn resource(part: &Part<'_>) -> Value {
    let options = part.options;
    let (title, description) = title_and_description(part.text, options);
    let given = |mut fields: Value| {
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        fields
    };
    let snippet = json!({
        "title": title,
        "description": description,
        "tags": options.list("tags"),
        "categoryId": options.text("category"),
        "defaultLanguage": options.text("language"),
    });
    let status = json!({
        "privacyStatus": options.text("privacy").unwrap_or("public"),
        "selfDeclaredMadeForKids": options.flag("made_for_kids"),
        "containsSyntheticMedia": options.flag("ai_generated"),
    });
    json!({"snippet": given(snippet), "status": given(status)})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_count_with_their_separators_and_quotation_marks() {
        assert_eq!(tags_length(&["Foo-Baz"]), 7);
        assert_eq!(tags_length(&["Foo Baz", "é"]), 11);
        assert_eq!(tags_length(&[]), 0);
    }
}
