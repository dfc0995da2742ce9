//! The envelope, the status codes, and what is served beside the seven methods.

use crier_proto::{
    ExchangeOAuth2CodeAndStoreRequest, GetOAuth2AuthorizationUrlRequest, SyncKeysRequest, metadata,
};
use crier_relay_client::{App, Pool};
use crier_relay_wire::{Call, KeyPair};
use crier_tests::relay::Station;
use futures::{StreamExt, stream};
use tokio::process::Command;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Request};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use super::code;

const METHOD: &str = "GetOAuth2AuthorizationUrl";

/// No adapter has this name, so a call that is admitted ends as UNIMPLEMENTED.
fn message() -> GetOAuth2AuthorizationUrlRequest {
    GetOAuth2AuthorizationUrlRequest { platform: "nowhere".into(), ..Default::default() }
}

async fn ask(app: &App, request: Request<GetOAuth2AuthorizationUrlRequest>) -> Code {
    code(app.service().get_o_auth2_authorization_url(request).await)
}

#[tokio::test]
async fn a_call_needs_a_fresh_envelope_and_sound_fields() {
    let Some(station) = Station::with(&[("CRIER_ROLES", "api,relay,grpc")]).await else { return };
    let (app, identity) = (&station.app, station.gateway.server_keys().await.unwrap());
    let replica = station.replica("grpc").await;
    let other = App::connect(&replica.grpc_url, identity.clone()).await.unwrap();
    let now = App::call(METHOD, Vec::new());
    let sealed = |call: &Call| app.sealed(call, message()).unwrap();

    let first = sealed(&now);
    let mut replay = Request::new(message());
    *replay.metadata_mut() = first.metadata().clone();
    assert_eq!(
        [ask(app, first).await, ask(&other, replay).await],
        [Code::Unimplemented, Code::Unauthenticated]
    );

    let at =
        |seconds: i64| Call { unix_seconds: now.unix_seconds.wrapping_add_signed(seconds), ..now.clone() };
    assert_eq!(ask(app, sealed(&at(-300))).await, Code::Unimplemented);
    let with = |mut request: Request<_>, name, value: String| {
        request.metadata_mut().insert(name, value.parse().unwrap());
        request
    };
    let strangers =
        App::connect(&station.grpc_url, vec![KeyPair::from_secret([1; 32]).public(); 256]).await.unwrap();
    for request in [
        Request::new(message()),
        sealed(&at(-700)),
        sealed(&at(900)),
        with(sealed(&at(-7000)), metadata::TIMESTAMP, now.unix_seconds.to_string()),
        with(sealed(&now), metadata::KEY_ID, "256".into()),
        sealed(&App::call("SyncKeys", Vec::new())),
        strangers.sealed(&now, message()).unwrap(),
    ] {
        assert_eq!(ask(app, request).await, Code::Unauthenticated);
    }
    assert_eq!(code(app.authorization_url("").await), Code::InvalidArgument);

    let keys = Pool::generate().public_keys();
    let spoilers: [fn(&mut Vec<crier_proto::PublicKey>); 5] = [
        |keys| keys.truncate(255),
        |keys| keys[9].key_id = 8,
        |keys| keys[9].key_id = 256,
        |keys| keys[9].public_key.truncate(31),
        |keys| keys[9].public_key.fill(0),
    ];
    for spoil in spoilers {
        let (platform, authorization_code) = ("nowhere".into(), "code".into());
        let mut exchange =
            ExchangeOAuth2CodeAndStoreRequest { platform, authorization_code, ..Default::default() };
        exchange.client_ephemeral_public_keys = keys.clone();
        spoil(&mut exchange.client_ephemeral_public_keys);
        let request = app.sealed(&App::call("ExchangeOAuth2CodeAndStore", Vec::new()), exchange).unwrap();
        assert_eq!(code(app.service().exchange_o_auth2_code_and_store(request).await), Code::InvalidArgument);
    }
    for (proof, status) in [(vec![], Code::InvalidArgument), (vec![0; 48], Code::Unauthenticated)] {
        let sync = SyncKeysRequest { client_ephemeral_public_keys: keys.clone(), ..Default::default() };
        let request = app.sealed(&App::call("SyncKeys", proof), sync).unwrap();
        assert_eq!(code(app.service().sync_keys(request).await), status);
    }
}

#[tokio::test]
async fn a_call_past_the_limit_on_nonces_is_told_why() {
    let Some(station) = Station::with(&[("CRIER_ROLES", "api,relay,grpc")]).await else { return };
    let jetstream = async_nats::jetstream::new(async_nats::connect(station.world.nats.url()).await.unwrap());
    let mut config = jetstream.get_stream("NONCES").await.unwrap().cached_info().config.clone();
    config.max_messages = 1;
    jetstream.update_stream(&config).await.unwrap();
    let fresh = || station.app.sealed(&App::call(METHOD, Vec::new()), message()).unwrap();
    assert_eq!(ask(&station.app, fresh()).await, Code::Unimplemented);

    let refusal = station.app.service().get_o_auth2_authorization_url(fresh()).await.unwrap_err();

    assert_eq!(refusal.code(), Code::Unavailable);
    assert!(refusal.message().contains("calls in 20 minutes"), "{refusal}");
}

#[tokio::test]
async fn health_and_reflection_need_no_envelope_and_tls_can_be_turned_on() {
    let Some(station) = Station::with(&[("CRIER_ROLES", "api,relay,grpc")]).await else { return };
    let [chain, key] =
        ["chain.pem", "key.pem"].map(|name| station.dir.path().join(name).display().to_string());
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 \
                   -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl")
        .args(request.split_whitespace())
        .args(["-out", &chain, "-keyout", &key])
        .output();
    assert!(made.await.expect("openssl runs").status.success());
    let tls = [("CRIER_ROLES", "grpc"), ("CRIER_GRPC_TLS_CERT", &*chain), ("CRIER_GRPC_TLS_KEY", &*key)];
    let replica = station.replica_with(&tls).await;
    let trust = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(std::fs::read(&chain).unwrap()));
    let endpoint = Endpoint::from_shared(replica.grpc_url.replace("http:", "https:")).unwrap();
    let channel = endpoint.tls_config(trust).unwrap().connect().await.unwrap();

    for service in ["", "publisher.v3.Publisher"] {
        crier_tests::eventually("it is serving", async || {
            let health = HealthClient::new(channel.clone())
                .check(HealthCheckRequest { service: service.into() })
                .await;
            health.is_ok_and(|health| health.get_ref().status() == ServingStatus::Serving)
        })
        .await;
    }
    let list = ServerReflectionRequest {
        message_request: Some(MessageRequest::ListServices("".into())),
        host: "".into(),
    };
    let listed =
        ServerReflectionClient::new(channel).server_reflection_info(stream::iter([list])).await.unwrap();
    assert!(format!("{:?}", listed.into_inner().next().await).contains("publisher.v3.Publisher"));

    let in_the_clear = async {
        App::connect(&replica.grpc_url, station.gateway.server_keys().await?)
            .await?
            .authorization_url("x")
            .await
    };
    assert!(in_the_clear.await.is_err_and(|error| !error.to_string().contains("Unimplemented")));
}
