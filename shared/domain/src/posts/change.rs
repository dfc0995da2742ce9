use super::event::PostEvent;
use super::state::{Post, PostStatus};
use crate::{Aggregate, Time};

/// The events of one command, with the post as they leave it.
pub(super) struct Change {
    pub post: Post,
    pub now: Time,
    before: PostStatus,
    events: Vec<PostEvent>,
}

impl Change {
    pub fn to(post: &Post, now: Time) -> Self {
        Self { post: post.clone(), now, before: post.status(), events: Vec::new() }
    }

    pub fn emit(&mut self, event: PostEvent) {
        self.post.evolve(&event, self.now);
        self.events.push(event);
    }

    /// Adds the news that the post as a whole has come to an end, if it just has.
    pub fn finish(mut self) -> Vec<PostEvent> {
        match self.post.status() {
            unchanged if unchanged == self.before => {}
            PostStatus::Published => self.events.push(PostEvent::Published),
            PostStatus::PartiallyPublished => self.events.push(PostEvent::PartiallyPublished),
            PostStatus::Failed => self.events.push(PostEvent::Failed),
            PostStatus::Canceled => self.events.push(PostEvent::Canceled),
            PostStatus::Deleted => self.events.push(PostEvent::Deleted),
            _ => {}
        }
        self.events
    }

    pub fn only(post: &Post, now: Time, event: PostEvent) -> Vec<PostEvent> {
        let mut change = Self::to(post, now);
        change.emit(event);
        change.finish()
    }
}
