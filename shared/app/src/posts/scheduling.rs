//! A post's time and slot. A slot changes hands in the same atomic batch as its post.

use std::sync::Arc;

use crier_domain::brands::Brand;
use crier_domain::directory::Row;
use crier_domain::ids::PostId;
use crier_domain::keys::Scope;
use crier_domain::posts::{Post, PostEvent, Schedule, Stage, Timing, When, Wish};
use crier_domain::refusal::Kind;
use crier_domain::slots::{self, CalendarId, Slot, SlotEvent};
use crier_domain::{Problem, Refusal, Time};
use crier_log::{Loaded, Turn, Tx};

use super::{PostView, RescheduleRequest};
use crate::{App, Caller, Result, Written};

/// One brand's slots, in the caller's mode.
pub(super) struct Calendar<'a> {
    app: &'a App,
    id: CalendarId,
    pub brand: Arc<Row<Brand>>,
}

/// Refuses a wish that could not be met even with every slot free.
pub(super) fn check(brand: &Brand, wish: Wish, now: Time) -> Result<Wish> {
    if wish.resolve(now)?.is_none() && slots::candidates(&brand.settings, now, wish.by).next().is_none() {
        return Err(slots::none_free(&brand.settings, now, wish.by));
    }
    Ok(wish)
}

impl Calendar<'_> {
    /// Requests for the next slot would all reach for the same one, so they go in turn.
    pub async fn turn(&self, wish: Wish) -> Option<Turn> {
        match wish.when {
            When::NextSlot => {
                Some(self.app.log.turn::<Slot>(self.brand.org, self.id.slot(Time::default())).await)
            }
            _ => None,
        }
    }

    /// The timing for a post that leaves its author's hands. One that is `held` takes no slot yet.
    pub async fn fix(&self, tx: &Tx, post: PostId, wish: Wish, held: bool) -> Result<Timing> {
        match wish.resolve(tx.now())? {
            Some(schedule) => Ok(Timing::Fixed(schedule)),
            None if held => Ok(Timing::Wished(check(&self.brand, wish, tx.now())?)),
            None => Ok(Timing::Fixed(Schedule {
                at: self.take_next(tx, post, wish.by).await?,
                by: wish.by,
                slot: true,
            })),
        }
    }

    async fn take_next(&self, tx: &Tx, post: PostId, by: Option<Time>) -> Result<Time> {
        let mut candidates = slots::candidates(&self.brand.settings, tx.now(), by);
        loop {
            // The Directory passes over what it knows to be taken; the slot's guard has the last word.
            let hint = {
                let calendars = &self.app.directory.read().calendars;
                candidates.find(|at| calendars.holder(self.id, *at).is_none_or(|holder| holder == post))
            };
            let at = hint.ok_or_else(|| slots::none_free(&self.brand.settings, tx.now(), by))?;
            if self.take(tx, post, at).await?.is_none() {
                return Ok(at);
            }
        }
    }

    /// Takes a slot, unless another post holds it, which is then named.
    async fn take(&self, tx: &Tx, post: PostId, at: Time) -> Result<Option<PostId>> {
        let slot = self.load(tx, at).await?;
        if slot.state.holder.is_none() {
            tx.stage(&slot, vec![SlotEvent::Taken { calendar: self.id, at, post }]);
        }
        Ok(slot.state.holder.filter(|holder| *holder != post))
    }

    async fn load(&self, tx: &Tx, at: Time) -> Result<Loaded<Slot>> {
        tx.load(self.brand.org, self.id.slot(at)).await
    }

    /// Stages the post's move, if either time is given. Its approval survives.
    pub async fn move_post(
        &self,
        tx: &Tx,
        post: Loaded<Post>,
        publish_at: Option<&str>,
        publish_by: Option<&str>,
    ) -> Result<Loaded<Post>> {
        if publish_at.is_none() && publish_by.is_none() {
            return Ok(post);
        }
        post.state.check_unstarted()?;
        let wish = post.state.timing.wish().changed(publish_at, publish_by)?;
        let timing = match post.state.timing {
            _ if post.state.stage == Stage::Draft => Timing::Wished(check(&self.brand, wish, tx.now())?),
            Timing::Fixed(schedule) if publish_at.is_none() => {
                Wish { when: When::At(schedule.at.max(tx.now())), ..wish }.resolve(tx.now())?;
                Timing::Fixed(Schedule { by: wish.by, ..schedule })
            }
            _ => match self.fix(tx, post.id, wish, post.state.stage == Stage::AwaitingApproval).await? {
                Timing::Fixed(schedule)
                    if !schedule.slot && slots::is_slot(&self.brand.settings, schedule.at) =>
                {
                    if let Some(holder) = self.take(tx, post.id, schedule.at).await? {
                        let problem = Problem::new(
                            "slot_taken",
                            "publish_at",
                            format!("The post `{holder}` has that slot."),
                        );
                        return Err(Refusal::of(
                            Kind::Conflict,
                            problem.with_detail(serde_json::json!({"post": holder})),
                        ));
                    }
                    Timing::Fixed(Schedule { slot: true, ..schedule })
                }
                timing => timing,
            },
        };
        Ok(tx.stage(&post, post.state.reschedule(timing)?))
    }

    async fn swap(&self, tx: &Tx, post: Loaded<Post>, other: Loaded<Post>) -> Result<Loaded<Post>> {
        if other.id == post.id || other.state.brand != post.state.brand {
            return Err(Refusal::invalid(
                "invalid_swap",
                "swap_with",
                "Name another post of the same brand.",
            ));
        }
        if post.state.timing.schedule().is_none() || other.state.timing.schedule().is_none() {
            return Err(Refusal::conflict("post_not_timed", "Both posts need a time before they can swap."));
        }
        for (giver, taker) in [(&post, &other), (&other, &post)] {
            if let Some(at) = giver.state.slot() {
                tx.stage(
                    &self.load(tx, at).await?,
                    vec![SlotEvent::Taken { calendar: self.id, at, post: taker.id }],
                );
            }
        }
        tx.stage(&other, other.state.reschedule(post.state.timing)?);
        Ok(tx.stage(&post, post.state.reschedule(other.state.timing)?))
    }
}

impl App {
    pub(super) fn calendar(&self, caller: &Caller, brand: Arc<Row<Brand>>) -> Calendar<'_> {
        Calendar { app: self, id: CalendarId::of(brand.id, caller.mode()), brand }
    }

    pub(super) fn calendar_of(&self, caller: &Caller, post: &Post) -> Result<Calendar<'_>> {
        let brand = caller.find(&self.directory.read().brands, post.brand)?;
        Ok(self.calendar(caller, brand))
    }

    /// `App::change` for a post, which also frees a slot that the post has left.
    pub(super) async fn change_post<F>(
        &self,
        caller: &Caller,
        id: PostId,
        decide: impl Fn(Tx, Loaded<Post>) -> F,
    ) -> Result<Written<PostView>>
    where
        F: Future<Output = Result<Loaded<Post>>>,
    {
        let decide = &decide;
        let change = |tx: Tx, before: Loaded<Post>| async move {
            let held = before.state.slot();
            let after = decide(tx.clone(), before).await?;
            if let Some(left) = held.filter(|held| after.state.slot() != Some(*held)) {
                tx.stage(
                    &self.calendar_of(caller, &after.state)?.load(&tx, left).await?,
                    vec![SlotEvent::Freed],
                );
            }
            Ok(after)
        };
        self.show(self.change(caller, id, change).await?).await
    }

    /// `change_post`, for a decider that needs nothing but the post.
    pub(super) async fn decide_post(
        &self,
        caller: &Caller,
        id: PostId,
        decide: impl Fn(&Post, Time) -> Result<Vec<PostEvent>>,
    ) -> Result<Written<PostView>> {
        let stage =
            |tx: Tx, post: Loaded<Post>| decide(&post.state, tx.now()).map(|events| tx.stage(&post, events));
        self.change_post(caller, id, |tx, post| std::future::ready(stage(tx, post))).await
    }

    pub async fn reschedule_post(
        &self,
        caller: &Caller,
        id: PostId,
        request: RescheduleRequest,
    ) -> Result<Written<PostView>> {
        self.admit(caller, Scope::PostsWrite).await?;
        let (publish_at, publish_by) = (request.publish_at.as_deref(), request.publish_by.as_deref());
        match (request.swap_with, publish_at.or(publish_by)) {
            (None, Some(_)) => {
                let move_post = |tx: Tx, post: Loaded<Post>| async move {
                    self.calendar_of(caller, &post.state)?.move_post(&tx, post, publish_at, publish_by).await
                };
                self.change_post(caller, id, move_post).await
            }
            (Some(other), None) => {
                let swap = |tx: Tx, post: Loaded<Post>| async move {
                    let other = caller
                        .check_seen(tx.load(caller.org, other).await?)
                        .map_err(|refusal| refusal.at("swap_with"))?;
                    self.calendar_of(caller, &post.state)?.swap(&tx, post, other).await
                };
                self.show(self.change(caller, id, swap).await?).await
            }
            _ => Err(Refusal::invalid("required", "publish_at", "Give either new times or `swap_with`.")),
        }
    }
}
