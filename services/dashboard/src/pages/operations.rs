//! For those who run the install: how far behind it is, and the switch that pauses publishing.

use crier_domain::agenda::Figures;
use crier_domain::pause::Publishing;
use crier_log::{Queue, Usage};

use crate::pages::prelude::*;
use crate::words::label;

/// The scheduler shares its figures every few seconds.
const STALE_AFTER: std::time::Duration = std::time::Duration::from_secs(15);

pub fn add(routes: &mut Routes) {
    routes.personal().get("/operator", page).post("/operator/pause", pause).post("/operator/resume", resume);
}

#[derive(Template)]
#[template(path = "operations.html")]
struct Operations<'a> {
    v: &'a Personal,
    form: &'a Form,
    publishing: Publishing,
    /// `None` while no scheduler runs.
    figures: Option<Figures>,
    usage: Usage,
    queues: Vec<Queue>,
    /// `None` while Postgres is down.
    projection_lag: Option<u64>,
}

impl Operations<'_> {
    fn platforms(&self) -> Vec<(String, String)> {
        let live = crier_app::platforms::platforms().into_iter().filter(|platform| platform.live);
        live.map(|platform| (platform.id.to_string(), label(platform.id))).collect()
    }

    fn longest_wait(&self, figures: &Figures) -> String {
        let wait = figures.oldest_due.map(|due| figures.at.since(due).as_secs() as i64);
        wait.map_or("None".into(), |seconds| format!("{:#}", jiff::SignedDuration::from_secs(seconds)))
    }

    fn share_used(&self) -> Option<String> {
        self.usage.room.map(|room| format!("{:.0}%", room.share_used() * 100.0))
    }
}

fn admit(v: &Personal) -> crier_app::Result<()> {
    if v.person.is_operator { Ok(()) } else { Err(Refusal::not_found("page", &v.path)) }
}

async fn page(v: Personal) -> Result {
    admit(&v)?;
    operations(&v, Form::default()).await
}

async fn operations(v: &Personal, form: Form) -> Result {
    let (app, log) = (&v.app, &v.app.log);
    let (publishing, figures, usage, queues) =
        tokio::try_join!(app.publishing(), app.figures(), log.usage(), log.queues())?;
    let figures = figures.filter(|figures| Time::now().since(figures.at) < STALE_AFTER);
    let projection_lag = app
        .projections
        .position(log.identity())
        .await
        .ok()
        .map(|reached| usage.position.saturating_sub(reached));
    show_form(&form, Operations { v, form: &form, publishing, figures, usage, queues, projection_lag })
}

async fn pause(v: Personal, form: Form) -> Result {
    admit(&v)?;
    let (platform, reason) = (form.filled("platform"), form.filled("reason"));
    match v.app.pause_publishing(&v.person.proof.origin(), platform.as_deref(), reason.as_deref()).await {
        Ok(_) => Ok(redirect("/operator", "Publishing is paused. Calls that are open will finish.")),
        Err(refusal) => operations(&v, form.refused(refusal)?).await,
    }
}

async fn resume(v: Personal, form: Form) -> Result {
    admit(&v)?;
    v.app.resume_publishing(&v.person.proof.origin(), form.filled("platform").as_deref()).await?;
    Ok(redirect("/operator", "Publishing has resumed."))
}
