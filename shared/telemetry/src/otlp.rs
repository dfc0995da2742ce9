//! Sends spans to an OpenTelemetry collector, as the `OTEL_*` variables say.

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{self, Sampler, SdkTracerProvider, SpanData};
use tokio::runtime::Handle;
use tonic::transport::ClientTlsConfig;

use crate::span::{TRACER, Tracer};

/// How long a process that is stopping waits for the collector.
const FLUSH_LIMIT: Duration = Duration::from_secs(3);

/// Tracing that has been switched on.
pub struct Tracing(SdkTracerProvider);

impl Tracing {
    pub fn is_wanted() -> Result<bool, String> {
        Ok(Wanted::read(variable)?.is_some())
    }

    /// `None` unless the variables ask for traces. An error names the variable and the fix.
    pub fn start() -> Result<Option<Self>, String> {
        let Some(wanted) = Wanted::read(variable)? else { return Ok(None) };
        #[allow(deprecated, reason = "ring is the one provider in this build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let exporter = match SpanExporter::builder() {
            grpc if wanted.protocol == Protocol::Grpc && wanted.is_secure => {
                grpc.with_tonic().with_tls_config(ClientTlsConfig::new().with_native_roots()).build()
            }
            grpc if wanted.protocol == Protocol::Grpc => grpc.with_tonic().build(),
            http => http.with_http().with_protocol(wanted.protocol).build(),
        };
        let exporter =
            exporter.map_err(|error| format!("an OTEL_EXPORTER_OTLP_* variable is wrong: {error}"))?;

        let mut resource =
            Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        let attributes = variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
        if variable("OTEL_SERVICE_NAME").is_none() && !attributes.contains("service.name") {
            resource = resource.with_service_name("crier");
        }
        // `Span` samples before it builds anything, so that the other traces cost nothing.
        let provider = SdkTracerProvider::builder()
            .with_sampler(Sampler::AlwaysOn)
            .with_resource(resource.build())
            .with_batch_exporter(OnRuntime { exporter, runtime: Handle::current() })
            .build();
        let _ = TRACER.set(Tracer { sdk: provider.tracer("crier"), share: wanted.share });
        Ok(Some(Self(provider)))
    }

    /// Sends the spans that are still waiting.
    pub async fn finish(self) {
        let flush = tokio::task::spawn_blocking(move || self.0.shutdown_with_timeout(FLUSH_LIMIT));
        if let Ok(Err(error)) = flush.await {
            tracing::warn!(%error, "the last spans did not reach the collector");
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// What the variables ask for. The SDK would pass over a wrong value, and then trace everything.
#[derive(Debug, PartialEq)]
struct Wanted {
    share: f64,
    protocol: Protocol,
    is_secure: bool,
}

impl Wanted {
    fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, String> {
        let wrong = |name: &str, fix: &str| Err(format!("{name} is wrong: write {fix}"));
        let exporter_setting = |suffix: &str| {
            let names =
                ["OTEL_EXPORTER_OTLP_TRACES_", "OTEL_EXPORTER_OTLP_"].map(|start| [start, suffix].concat());
            names.into_iter().find_map(|name| Some((variable(&name)?, name)))
        };
        let endpoint = exporter_setting("ENDPOINT");
        match variable("OTEL_TRACES_EXPORTER").as_deref() {
            _ if variable("OTEL_SDK_DISABLED").as_deref() == Some("true") => return Ok(None),
            None if endpoint.is_none() => return Ok(None),
            Some("none") => return Ok(None),
            None | Some("otlp") => {}
            Some(_) => return wrong("OTEL_TRACES_EXPORTER", "otlp or none"),
        }
        // The exporter's own default is JSON, and OpenTelemetry's is protobuf.
        let protocol = match exporter_setting("PROTOCOL") {
            None => Protocol::HttpBinary,
            Some((protocol, name)) => match protocol.as_str() {
                "http/protobuf" => Protocol::HttpBinary,
                "http/json" => Protocol::HttpJson,
                "grpc" => Protocol::Grpc,
                _ => return wrong(&name, "http/protobuf, http/json or grpc"),
            },
        };
        let is_secure = match &endpoint {
            Some((url, name)) if !url.starts_with("http://") && !url.starts_with("https://") => {
                return wrong(name, "a URL such as http://collector:4318");
            }
            endpoint => endpoint.as_ref().is_some_and(|(url, _)| url.starts_with("https://")),
        };
        let sampler = variable("OTEL_TRACES_SAMPLER");
        let share = match sampler.as_deref().map(|name| name.trim_start_matches("parentbased_")) {
            None | Some("always_on") => 1.0,
            Some("always_off") => return Ok(None),
            Some("traceidratio") => {
                match variable("OTEL_TRACES_SAMPLER_ARG").map_or(Ok(1.0), |text| text.parse()) {
                    Ok(share @ 0.0..=1.0) => share,
                    _ => return wrong("OTEL_TRACES_SAMPLER_ARG", "a share from 0 to 1, such as 0.01"),
                }
            }
            Some(_) => {
                let choices =
                    "always_on, always_off or traceidratio, with or without `parentbased_` in front";
                return wrong("OTEL_TRACES_SAMPLER", choices);
            }
        };
        Ok(Some(Self { share, protocol, is_secure }))
    }
}

/// The SDK exports from a thread of its own, and the exporter's clients need Tokio.
#[derive(Debug)]
struct OnRuntime {
    exporter: SpanExporter,
    runtime: Handle,
}

impl trace::SpanExporter for OnRuntime {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.runtime.block_on(self.exporter.export(batch))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ON: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "https://collector.example:4317");

    fn read(variables: &[(&str, &str)]) -> Result<Option<Wanted>, String> {
        Wanted::read(|wanted| {
            variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn tracing_is_off_unless_it_is_asked_for() {
        assert_eq!(read(&[("OTEL_SERVICE_NAME", "crier")]), Ok(None));
        for off in [
            ("OTEL_SDK_DISABLED", "true"),
            ("OTEL_TRACES_EXPORTER", "none"),
            ("OTEL_TRACES_SAMPLER", "always_off"),
        ] {
            assert_eq!(read(&[ON, off]), Ok(None));
        }
        for on in [ON, ("OTEL_TRACES_EXPORTER", "otlp")] {
            assert_eq!(
                read(&[on]),
                Ok(Some(Wanted { share: 1.0, protocol: Protocol::HttpBinary, is_secure: on == ON }))
            );
        }
    }

    #[test]
    fn a_setting_for_traces_outranks_the_general_one() {
        let wanted = read(&[
            ON,
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
            ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc"),
            ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
            ("OTEL_TRACES_SAMPLER_ARG", "0.01"),
        ]);
        assert_eq!(wanted, Ok(Some(Wanted { share: 0.01, protocol: Protocol::Grpc, is_secure: true })));
    }

    #[test]
    fn a_wrong_value_is_named() {
        for wrong @ (name, _) in [
            ("OTEL_TRACES_SAMPLER_ARG", "1%"),
            ("OTEL_TRACES_SAMPLER_ARG", "10"),
            ("OTEL_TRACES_SAMPLER_ARG", "nan"),
            ("OTEL_TRACES_SAMPLER", "xray"),
            ("OTEL_TRACES_EXPORTER", "zipkin"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "http"),
            ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "collector:4318"),
        ] {
            let error = read(&[wrong, ON, ("OTEL_TRACES_SAMPLER", "traceidratio")]).unwrap_err();
            assert!(error.starts_with(&format!("{name} is wrong: write ")), "{error}");
        }
    }
}
