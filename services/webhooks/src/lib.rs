//! The worker that delivers webhooks.

use crier_app::App;
use crier_domain::agenda::WebhookJob;
use tokio_util::sync::CancellationToken;

/// Four times what one org may have open, so that none can take every slot.
const SLOTS: usize = 4096;

/// Once cancelled it claims no more jobs, and returns when the open calls have been recorded.
pub async fn run(app: App, cancel: CancellationToken) {
    let work = |job| {
        let app = app.clone();
        async move { app.run_webhook_job(job).await }
    };
    app.log.work(WebhookJob::QUEUE, SLOTS, cancel, work).await;
}
