//! Spans, as a collector receives them.

use std::sync::Arc;

use crier_tests::{Fields, Receiver, World, eventually};
use data_encoding::HEXLOWER;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

const TEXT: &str = "Words that no collector may see";
const PROMPTLY: (&str, &str) = ("OTEL_BSP_SCHEDULE_DELAY", "20");
const CALLERS_TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

fn spans_in(export: ExportTraceServiceRequest) -> impl Iterator<Item = Span> {
    export.resource_spans.into_iter().flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans)
}

fn received(collector: &Receiver) -> Vec<Span> {
    let exports =
        collector.hooks().into_iter().map(|call| ExportTraceServiceRequest::decode(call.body).unwrap());
    exports.flat_map(spans_in).collect()
}

async fn span_named(name: &str, spans: impl Fn() -> Vec<Span>) -> Span {
    eventually(name, async || spans().into_iter().find(|span| span.name == name)).await
}

#[tokio::test]
async fn a_post_is_one_trace_from_its_request_to_its_webhook_across_three_processes() {
    let (collector, receiver) = (Receiver::start().await, Receiver::start().await);
    let settings = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.url.as_str()),
        PROMPTLY,
        ("CRIER_ROLES", "api,scheduler"),
    ];
    let world = World::with(&settings).await;
    let _workers = tokio::join!(world.serve("publisher"), world.serve("webhooks"));
    world.test.sandbox(&world.brand, "bluesky").await;
    world.test.subscribe(&receiver.url, &["post.published"]).await;

    let caller = world.test.with_header("traceparent", &format!("00-{CALLERS_TRACE}-b7ad6b7169203331-01"));
    let post = caller.announce(&world.brand, TEXT).await;
    let hook = receiver.wait_for("post.published").await;

    let request = span_named("POST /v1/posts", || received(&collector)).await;
    let attempt = span_named("publish", || received(&collector)).await;
    let delivery = span_named("deliver", || received(&collector)).await;
    assert_eq!([&attempt.trace_id, &delivery.trace_id], [&request.trace_id; 2]);
    assert_eq!((&attempt.parent_span_id, &delivery.parent_span_id), (&request.span_id, &attempt.span_id));
    assert!(format!("{:?}", attempt.attributes).contains(&post));

    let [trace, span] = [&delivery.trace_id, &delivery.span_id].map(|id| HEXLOWER.encode(id));
    assert_eq!(hook.header("traceparent"), format!("00-{trace}-{span}-01"));
    assert!(request.parent_span_id.is_empty() && trace != CALLERS_TRACE);
    assert_eq!(HEXLOWER.encode(&request.links[0].trace_id), CALLERS_TRACE);
    for call in collector.hooks() {
        let sent = String::from_utf8_lossy(&call.body);
        assert!(
            [TEXT, &world.test.key, &receiver.url].iter().all(|private| !sent.contains(private)),
            "{sent}"
        );
    }
}

#[derive(Clone, Default)]
struct GrpcCollector(Arc<Mutex<Vec<Span>>>);

#[tonic::async_trait]
impl TraceService for GrpcCollector {
    async fn export(
        &self,
        export: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.0.lock().extend(spans_in(export.into_inner()));
        Ok(Response::new(Default::default()))
    }
}

#[tokio::test]
async fn a_failed_attempt_is_logged_with_its_trace_and_its_span_is_sent_over_grpc_before_the_process_ends() {
    let (collector, listener) = (GrpcCollector::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let routes = Routes::new(TraceServiceServer::new(collector.clone())).into_axum_router();
    let _server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));
    let settings = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str()),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_BSP_SCHEDULE_DELAY", "600000"),
    ];
    let mut world = World::with(&settings).await;
    world.test.sandbox(&world.brand, "bluesky").await;
    let post = json!({"brand": world.brand, "content": {"body": TEXT}, "metadata": {"simulate": "rejected"}});
    world.test.wait_for_post(world.test.post("/v1/posts", post).await.ok().id(), "failed").await;
    world.crier.terminate().await;

    let attempt = span_named("publish", || collector.0.lock().clone()).await;
    assert_eq!(attempt.status.map(|status| (status.code, status.message)), Some((2, String::new())));
    let log = world.crier.log();
    let entry = log.lines().find(|line| line.contains("an attempt failed")).unwrap();
    let entry: Value = serde_json::from_str(entry).unwrap();
    assert_eq!(entry.text("/span/trace_id"), HEXLOWER.encode(&attempt.trace_id));
}

#[tokio::test]
async fn a_caller_cannot_make_a_trace_be_sampled() {
    let (collector, receiver) = (Receiver::start().await, Receiver::start().await);
    let mut world = World::with(&[
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &collector.url),
        ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
        ("OTEL_TRACES_SAMPLER_ARG", "0"),
    ])
    .await;
    world.test.sandbox(&world.brand, "bluesky").await;
    world.test.subscribe(&receiver.url, &["post.published"]).await;
    let caller = world.test.with_header("traceparent", &format!("00-{CALLERS_TRACE}-b7ad6b7169203331-01"));
    caller.announce(&world.brand, TEXT).await;

    assert_eq!(receiver.wait_for("post.published").await.header("traceparent"), "");
    world.crier.terminate().await;
    assert_eq!(received(&collector), []);

    world.settings.insert("OTEL_TRACES_SAMPLER_ARG".into(), "1%".into());
    world.run(&["serve"]).await.refused(&["OTEL_TRACES_SAMPLER_ARG", "0.01"]);
}
