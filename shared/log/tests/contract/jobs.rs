use std::sync::Arc;

use crier_log::Log;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::rig::{Rig, until};

crate::on_one_server_and_three!(
    workers_share_jobs_and_take_no_more_than_their_slots,
    a_stopping_worker_finishes_its_open_jobs,
    work_goes_on_after_its_consumer_or_stream_is_deleted,
    a_lease_has_one_holder_and_is_handed_over,
    a_lease_survives_the_loss_of_its_stream,
);

/// Records the jobs that it starts. Each ends when it gets a permit from `gate`.
pub struct Worker {
    pub started: Arc<Mutex<Vec<u32>>>,
    pub gate: Arc<Semaphore>,
    pub cancel: CancellationToken,
    pub task: JoinHandle<()>,
}

impl Worker {
    pub fn start(log: &Log, queue: &'static str, slots: usize, permits: usize) -> Self {
        let (started, gate) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Semaphore::new(permits)));
        let cancel = CancellationToken::new();
        let (log, seen, permits, stop) = (log.clone(), started.clone(), gate.clone(), cancel.clone());
        let handler = move |job| {
            seen.lock().push(job);
            let permits = permits.clone();
            async move { permits.acquire().await.unwrap().forget() }
        };
        let task = tokio::spawn(async move { log.work(queue, slots, stop, handler).await });
        Self { started, gate, cancel, task }
    }

    /// Issues a job again and again, as the scheduler would, until it starts.
    pub async fn gets(&self, log: &Log, queue: &str, job: u32) {
        until("the job starts", async || {
            log.issue(queue, &[job]).await;
            self.started.lock().contains(&job)
        })
        .await;
    }
}

async fn workers_share_jobs_and_take_no_more_than_their_slots(rig: &mut Rig) {
    let other = rig.another().await;
    let stuck = Worker::start(&rig.log, "share", 32, 0);
    rig.log.issue("share", &Vec::from_iter(0..160_u32)).await;
    until("its slots are full", async || stuck.started.lock().len() >= 32).await;

    let free = Worker::start(&other, "share", 4, 1000);

    until("the other has the rest", async || free.started.lock().len() >= 128).await;
    assert_eq!(*stuck.started.lock(), Vec::from_iter(0..32));
    assert_eq!(*free.started.lock(), Vec::from_iter(32..160));
    free.cancel.cancel();
}

async fn a_stopping_worker_finishes_its_open_jobs(rig: &mut Rig) {
    let worker = Worker::start(&rig.log, "stop", 64, 0);
    rig.log.issue("stop", &[1_u32]).await;
    until("the job starts", async || !worker.started.lock().is_empty()).await;

    worker.cancel.cancel();
    let successor = Worker::start(&rig.log, "stop", 64, 1000);
    successor.gets(&rig.log, "stop", 2).await;

    assert!(!worker.task.is_finished());
    worker.gate.add_permits(1);
    worker.task.await.unwrap();
    assert_eq!(*worker.started.lock(), [1]);
    successor.cancel.cancel();
}

async fn work_goes_on_after_its_consumer_or_stream_is_deleted(rig: &mut Rig) {
    let worker = Worker::start(&rig.log, "mend", 64, 100_000);
    let jetstream = rig.log.jetstream();
    worker.gets(&rig.log, "mend", 1).await;

    jetstream.delete_consumer_from_stream("mend", "WORK").await.unwrap();
    worker.gets(&rig.log, "mend", 2).await;
    jetstream.delete_stream("WORK").await.unwrap();
    worker.gets(&rig.log, "mend", 3).await;

    until("it is ready", async || rig.log.is_ready()).await;
    worker.cancel.cancel();
}

async fn a_lease_has_one_holder_and_is_handed_over(rig: &mut Rig) {
    let (stop_first, stop_second) = (CancellationToken::new(), CancellationToken::new());
    let mut first = rig.log.lease("handed", stop_first.clone());
    first.wait_for(|held| *held).await.unwrap();
    let mut second = rig.another().await.lease("handed", stop_second.clone());
    let leases = rig.log.jetstream().get_stream("LEASES").await.unwrap();
    let last = async || leases.get_last_raw_message_by_subject("crier.lease.handed").await.unwrap();
    let start = last().await.sequence;
    until("it has been renewed", async || last().await.sequence > start + 1).await;
    assert!(!(*first.borrow() && *second.borrow()));

    stop_first.cancel();
    second.wait_for(|held| *held).await.unwrap();
    assert!(!*first.borrow());

    stop_second.cancel();
    while second.changed().await.is_ok() {}
    assert!(last().await.payload.is_empty(), "a clean stop leaves the lease free");
}

async fn a_lease_survives_the_loss_of_its_stream(rig: &mut Rig) {
    let jetstream = rig.log.jetstream();
    jetstream.publish("crier.lease.lost", "a process that was killed".into()).await.unwrap().await.unwrap();
    let mut lease = rig.log.lease("lost", CancellationToken::new());
    lease.wait_for(|held| *held).await.unwrap();

    jetstream.delete_stream("LEASES").await.unwrap();

    let is_renewed = async || {
        let stream = jetstream.get_stream("LEASES").await;
        stream.is_ok_and(|stream| stream.cached_info().state.messages > 0) && *lease.borrow()
    };
    until("it is held again", is_renewed).await;
}
