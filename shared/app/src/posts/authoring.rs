//! Writing, editing, submitting and reviewing a post.

use std::pin::pin;
use std::sync::Arc;

use crier_domain::brands::Brand;
use crier_domain::directory::Row;
use crier_domain::ids::PostId;
use crier_domain::keys::Scope;
use crier_domain::limits::Limited;
use crier_domain::posts::{Post, Timing, When, Wish, new_post_id};
use crier_domain::{Problems, Refusal, Time};
use crier_log::{Loaded, Tx};
use futures::future::join_all;

use super::compose::{Composition, needs_approval};
use super::media::mark_used;
use super::{EditRequest, MAX_BATCH, PostRequest, PostView, Preview, ReviewRequest, SubmitRequest};
use crate::{App, Caller, Result, Written};

/// A request for a new post, read and composed.
struct Reading {
    brand: Arc<Row<Brand>>,
    wish: Wish,
    composition: Composition,
    problems: Problems,
}

impl App {
    async fn read_request(&self, caller: &Caller, id: PostId, request: PostRequest) -> Result<Reading> {
        let brand = self.find_brand(caller, &request.brand)?;
        let mut problems = Problems::default();
        let wish = Wish::default().changed(request.publish_at.as_deref(), request.publish_by.as_deref());
        let wish =
            problems.keep(wish.and_then(|wish| super::scheduling::check(&brand, wish, Time::now())))?;
        let composition = self.compose(caller, &brand, id, request, &[], &mut problems).await?;
        Ok(Reading { brand, wish: wish.unwrap_or_default(), composition, problems })
    }

    /// Shows what each channel would get, and stores nothing.
    pub async fn preview_post(&self, caller: &Caller, request: PostRequest) -> Result<Preview> {
        self.admit(caller, Scope::PostsWrite).await?;
        let Reading { brand, composition, problems, .. } =
            self.read_request(caller, PostId::default(), request).await?;
        problems.finish()?;
        composition.preview(caller, &brand)
    }

    pub async fn create_post(&self, caller: &Caller, request: PostRequest) -> Result<Written<PostView>> {
        self.admit(caller, Scope::PostsWrite).await?;
        let id = new_post_id(caller.new_id());
        if let Some(earlier) = self.created_earlier::<Post>(caller, id).await? {
            return self.show(earlier).await;
        }
        caller.check_writable()?;
        self.check_storage()?;
        let draft = request.draft;
        let Reading { brand, wish, composition, problems } = self.read_request(caller, id, request).await?;
        let revision = composition.freeze(caller, &brand, problems)?;

        let calendar = self.calendar(caller, brand);
        let _turn = calendar.turn(wish).await;
        let quota = &self.live_quota(caller, Limited::PostsPerMonth).await;
        let (calendar, frozen) = (&calendar, &revision);
        let create = |tx: Tx, post: Loaded<Post>| async move {
            quota.take(&tx).await?;
            mark_used(&tx, caller, &frozen.text.media).await?;
            let timing = if draft {
                Timing::Wished(wish)
            } else {
                calendar.fix(&tx, id, wish, frozen.needs_approval).await?
            };
            Ok(tx.stage(
                &post,
                Post::create(id, caller.mode(), calendar.brand.id, frozen.clone(), timing, draft),
            ))
        };
        match self.create(caller, id, create).await? {
            stored if stored.replayed => self.show(stored).await,
            stored => stored.try_map(|record| PostView::of(&record, revision.text)),
        }
    }

    /// Each item has a caller of its own, since it has an idempotency key of its own. An item that
    /// the door could not read keeps its place.
    pub async fn create_posts(
        &self,
        caller: &Caller,
        items: Vec<Result<(Caller, PostRequest)>>,
    ) -> Result<Vec<Result<Written<PostView>>>> {
        self.admit(caller, Scope::PostsWrite).await?;
        check_batch_size(items.len())?;
        // Slots are taken in the order of the batch. The other posts go together.
        let in_order = &tokio::sync::Mutex::new(());
        let has_neighbours = self.directory.read().traffic.is_shared(Time::now());
        let create = |item: Result<(Caller, PostRequest)>| async move {
            let (caller, request) = item?;
            let wants_slot = request.publish_at.as_deref().is_some_and(|at| at.parse() == Ok(When::NextSlot));
            let _held = if wants_slot { Some(in_order.lock().await) } else { None };
            let store = pin!(self.create_post(&caller, request));
            self.batches.in_turn(caller.org, has_neighbours, store).await
        };
        Ok(join_all(items.into_iter().map(create)).await)
    }

    /// Whether `create_posts` would take each item, and stores nothing. An item that was created earlier
    /// gives its post. Slots and the org's limits are not counted.
    pub async fn check_posts(
        &self,
        caller: &Caller,
        items: Vec<Result<(Caller, PostRequest)>>,
    ) -> Result<Vec<Result<Option<PostView>>>> {
        self.admit(caller, Scope::PostsWrite).await?;
        check_batch_size(items.len())?;
        let check = |item: Result<(Caller, PostRequest)>| async move {
            let (caller, request) = item?;
            let id = new_post_id(caller.new_id());
            if let Some(earlier) = self.created_earlier::<Post>(&caller, id).await? {
                return self.show(earlier).await.map(|written| Some(written.object));
            }
            let Reading { brand, composition, problems, .. } =
                self.read_request(&caller, id, request).await?;
            composition.freeze(&caller, &brand, problems).map(|_| None)
        };
        Ok(join_all(items.into_iter().map(check)).await)
    }

    /// Text, channels and time change together or not at all.
    pub async fn edit_post(
        &self,
        caller: &Caller,
        id: PostId,
        request: EditRequest,
    ) -> Result<Written<PostView>> {
        self.admit(caller, Scope::PostsWrite).await?;
        let request = &request;
        let edit = |tx: Tx, mut post: Loaded<Post>| async move {
            post.state.check_unstarted()?;
            if let Some(seen) = request.revision {
                post.state.check_revision(seen)?;
            }
            let calendar = self.calendar_of(caller, &post.state)?;
            if request.changes_text() {
                let (whole, mut problems) =
                    (request.over(&post.state, self.text(post.anchor).await?), Problems::default());
                let composition = self
                    .compose(caller, &calendar.brand, id, whole, &post.state.targets, &mut problems)
                    .await?;
                let revision = composition.freeze(caller, &calendar.brand, problems)?;
                mark_used(&tx, caller, &revision.text.media).await?;
                post = tx.stage(&post, post.state.edit(id, revision)?);
            }
            calendar.move_post(&tx, post, request.publish_at.as_deref(), request.publish_by.as_deref()).await
        };
        self.change_post(caller, id, edit).await
    }

    /// Sends a draft on its way, as if it were created now.
    pub async fn submit_post(
        &self,
        caller: &Caller,
        id: PostId,
        SubmitRequest { revision }: SubmitRequest,
    ) -> Result<Written<PostView>> {
        self.admit(caller, Scope::PostsWrite).await?;
        let submit = |tx: Tx, post: Loaded<Post>| async move {
            post.state.check_draft()?;
            post.state.check_revision(revision.unwrap_or(post.state.revision))?;
            let calendar = self.calendar_of(caller, &post.state)?;
            let mut text = self.text(post.anchor).await?;
            if let Some(used) = &mut text.template {
                self.refresh_approval(caller.org, used);
            }
            let held = needs_approval(caller, &calendar.brand, &text);
            let timing = calendar.fix(&tx, id, post.state.timing.wish(), held).await?;
            Ok(tx.stage(&post, post.state.submit(timing, held)?))
        };
        self.change_post(caller, id, submit).await
    }

    pub async fn approve_post(
        &self,
        caller: &Caller,
        id: PostId,
        request: ReviewRequest,
    ) -> Result<Written<PostView>> {
        self.admit(caller, Scope::PostsApprove).await?;
        let verdict = &request.by(caller);
        let approve = |tx: Tx, post: Loaded<Post>| async move {
            post.state.check_verdict(verdict)?;
            let timing = match post.state.timing {
                Timing::Wished(wish) => {
                    self.calendar_of(caller, &post.state)?.fix(&tx, id, wish, false).await?
                }
                fixed => fixed,
            };
            Ok(tx.stage(&post, post.state.approve(verdict, timing)?))
        };
        self.change_post(caller, id, approve).await
    }

    pub async fn reject_post(
        &self,
        caller: &Caller,
        id: PostId,
        request: ReviewRequest,
    ) -> Result<Written<PostView>> {
        self.admit(caller, Scope::PostsApprove).await?;
        let verdict = request.by(caller);
        self.decide_post(caller, id, |post, _| post.reject(&verdict)).await
    }
}

fn check_batch_size(count: usize) -> Result<()> {
    if (1..=MAX_BATCH).contains(&count) {
        return Ok(());
    }
    Err(Refusal::invalid("out_of_range", "posts", format!("A batch has 1 to {MAX_BATCH} posts.")))
}
