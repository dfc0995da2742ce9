use std::cell::Cell;
use std::time::Instant;

use anyhow::{Result, ensure};
use crier_tests::Member;
use futures::future::try_join_all;

use super::Row;
use crate::Plan;
use crate::report::Figure;
use crate::rig::Rig;
use crate::sink::Sink;

pub const ROW: Row = Row {
    name: "sign-ins",
    work: "the row `published`, while 32 connections guess passwords with no limit on their address",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

const GUESSERS: usize = 32;

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let (rig, sink) = (Rig::start(plan, &[]).await?, Sink::webhooks()?);
    let channels = rig.sandbox_channels(1000).await;
    rig.world.test.subscribe(&sink.url, &["post.published"]).await;
    let post = |turn: usize, marker: &str| rig.post_to(&channels[turn % channels.len()], marker, "");
    let posts = rig.posts(&rig.world.test)?;

    let (sent, judged, is_over, began) = (Cell::new(0), Cell::new(0), Cell::new(false), Instant::now());
    let guess = async |_| -> Result<()> {
        while !is_over.get() {
            // Each for another account, so that no lock spares the server a hash.
            let email = format!("guess{}@example.com", sent.replace(sent.get() + 1));
            let reply = Member::signed_out(&rig.world.crier.url, &email).try_password("a guess").await;
            ensure!(reply.status == 422, "{reply}");
            judged.set(judged.get() + 1);
        }
        Ok(())
    };
    let publish = async {
        let mut figures = posts.race(plan, &sink, post).await?;
        figures.push(Figure::new("sign-ins/s", f64::from(judged.get()) / began.elapsed().as_secs_f64()));
        is_over.set(true);
        Ok(figures)
    };
    let (figures, _) = tokio::try_join!(publish, try_join_all((0..GUESSERS).map(guess)))?;
    rig.finish(figures)
}
