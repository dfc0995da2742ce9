//! What a person does about a post after it was accepted.

use crier_domain::ids::{PostId, TargetId};
use crier_domain::keys::Scope;
use crier_domain::posts::Post;

use super::view::target_not_found;
use super::{MarkPublishedRequest, PostView, TargetView};
use crate::{App, Caller, Result, Written};

impl App {
    pub async fn cancel_post(&self, caller: &Caller, id: PostId) -> Result<Written<PostView>> {
        self.admit(caller, Scope::PostsWrite).await?;
        self.decide_post(&caller.even_if_read_only(), id, Post::cancel).await
    }

    /// Cancels what is waiting, and has what was sent deleted from its platforms. The record stays.
    pub async fn delete_post(&self, caller: &Caller, id: PostId) -> Result<Written<PostView>> {
        self.admit(caller, Scope::PostsWrite).await?;
        self.decide_post(caller, id, Post::delete).await
    }

    pub async fn retry_target(&self, caller: &Caller, id: TargetId) -> Result<Written<TargetView>> {
        self.admit(caller, Scope::PostsWrite).await?;
        let retried = self.decide_post(caller, id.post(), |post, now| post.retry(id, now)).await;
        retried.map_err(target_not_found(id))?.try_map(|post| post.into_target(id))
    }

    pub async fn mark_published(
        &self,
        caller: &Caller,
        id: TargetId,
        request: MarkPublishedRequest,
    ) -> Result<Written<TargetView>> {
        self.admit(caller, Scope::PostsWrite).await?;
        let marked = self.decide_post(caller, id.post(), |post, now| {
            post.mark_published(id, request.permalink.as_deref(), now)
        });
        marked.await.map_err(target_not_found(id))?.try_map(|post| post.into_target(id))
    }
}
