//! Moving a post or swapping two. The calendar's drags end here, and so do keyboards and phones.

use crier_app::posts::{CalendarQuery, PostView, RescheduleRequest};

use super::Shown;
use crate::pages::prelude::*;
use crate::times::{from_input, in_zone, to_input};

const OFFERED: usize = 8;

pub fn add(routes: &mut Routes) {
    routes.org().get("/posts/{id}/move", ask).post("/posts/{id}/move", change);
}

#[derive(Template)]
#[template(path = "posts/move.html")]
struct Move<'a> {
    v: &'a Visit,
    form: &'a Form,
    post: PostView,
    zone: String,
    slots: Vec<Time>,
    neighbours: Vec<PostView>,
}

async fn ask(v: Visit) -> Result {
    v.caller.require(Scope::PostsWrite)?;
    let post = v.app.post(&v.caller, v.id()?).await?;
    let at = post.time().map(|at| to_input(at, &v.zone(Some(post.brand)))).unwrap_or_default();
    render(&v, post, &Form::of([("publish_at", at.as_str()), ("calendar", v.query.get("calendar"))])).await
}

async fn render(v: &Visit, post: PostView, form: &Form) -> Result {
    let zone = v.zone(Some(post.brand));
    let slots = v.app.free_slots(&v.caller, post.brand, OFFERED).await?;
    let first = in_zone(Time::now(), &zone).date();
    let coming = CalendarQuery { brand: post.brand, first, days: 14, posts_a_day: 4, after: None };
    // Swapping is only an offer, so moving goes on while Postgres is down.
    let days = v.app.calendar_days(&v.caller, coming).await.unwrap_or_default();
    let can_swap = |other: &PostView| {
        other.id != post.id && other.is_unstarted() && other.publish_at.and(post.publish_at).is_some()
    };
    let others = days.into_iter().flat_map(|day| day.posts).map(|(_, other)| other);
    let neighbours = others.filter(can_swap).take(2 * OFFERED).collect();
    let zone = zone.iana_name().unwrap_or("UTC").into();
    show_form(form, Move { v, form, post, zone, slots, neighbours })
}

async fn change(v: Visit, form: Form) -> Result {
    let post = v.app.post(&v.caller, v.id()?).await?;
    let moved = async {
        let at = form.filled("publish_at").map(|at| from_input("publish_at", &at, &v.zone(Some(post.brand))));
        let publish_at = at.transpose()?.map(|at| at.to_string());
        let request = RescheduleRequest { publish_at, publish_by: None, swap_with: form.parse("swap_with")? };
        v.app.reschedule_post(&v.caller, post.id, request).await
    };
    let moved = match moved.await {
        Ok(moved) => moved.object,
        Err(refusal) => return render(&v, post, &form.refused(refusal)?).await,
    };
    let when = moved.time().map(|at| v.when_for(at, post.brand).text().to_owned()).unwrap_or_default();
    let verb = if form.checked("swap_with") { "Swapped" } else { "Moved" };
    let notice = format!("{verb}. “{}” is set for {when}.", moved.excerpt(40));
    Ok(match form.filled("calendar") {
        Some(view) => {
            v.redirect(format_args!("/calendar?{}", Form::decode(view.as_bytes()).encode()), &notice)
        }
        None => v.redirect(format_args!("/posts/{}", post.id), &notice),
    })
}
