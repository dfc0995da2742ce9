//! What each chosen channel would get, from the same code that will freeze the text.

use crier_app::media::MediaView;
use crier_app::posts::Rendition;
use crier_domain::refusal::Kind;

use super::fields;
use crate::pages::posts::files;
use crate::pages::prelude::*;

#[derive(Template, Default)]
#[template(path = "composer/previews.html")]
pub struct Previews {
    cards: Vec<Card>,
    files: Vec<MediaView>,
    /// Why there is nothing to show.
    obstacles: Vec<String>,
    /// Nothing has been written yet, which is no fault.
    is_blank: bool,
}

/// Stands for every channel that has the same platform and limit.
struct Card {
    name: String,
    others: usize,
    rendition: Rendition,
}

impl Card {
    fn is_over(&self, part: &usize) -> bool {
        let mut violations = self.rendition.violations.iter();
        violations.any(|violation| {
            violation.limit.is_some() && violation.part.unwrap_or(0) == *part && violation.media.is_none()
        })
    }
}

pub async fn refresh(v: Visit, form: Form) -> Result {
    v.caller.require(Scope::PostsWrite)?;
    show(of(&v, &form).await?)
}

pub async fn of(v: &Visit, form: &Form) -> Result<Previews> {
    if !form.checked("channels") {
        return Ok(Previews { obstacles: vec!["Choose a channel.".into()], ..Previews::default() });
    }
    let preview = async { v.app.preview_post(&v.caller, fields::content(v, form).await?).await };
    let renditions = match preview.await {
        Ok(preview) => preview.renditions,
        Err(refusal) if refusal.kind == Kind::Internal => return Err(refusal.into()),
        Err(refusal) => {
            let obstacles = refusal.problems().iter().map(|problem| problem.message.clone()).collect();
            return Ok(Previews { obstacles, ..Previews::default() });
        }
    };
    let files = files(v, fields::ids(form, "media")).await;
    let is_blank = files.is_empty() && renditions.iter().flat_map(|each| &each.parts).all(String::is_empty);

    let (directory, mut cards) = (v.app.directory.read(), Vec::<Card>::new());
    for rendition in renditions {
        let rules = |rendition: &Rendition| (rendition.platform, rendition.limit);
        if let Some(card) = cards.iter_mut().find(|card| rules(&card.rendition) == rules(&rendition)) {
            card.others += 1;
        } else if let Some(channel) =
            rendition.channel.and_then(|id| directory.channels.get(v.caller.org, id))
        {
            cards.push(Card { name: channel.display_name().into(), others: 0, rendition });
        }
    }
    Ok(Previews { cards, files, obstacles: Vec::new(), is_blank })
}
