FROM rust:1-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --package crier && install --strip target/release/crier /crier

FROM debian:trixie-slim
# Relay adapters are fetched with git and run on Python, which is 3.13 here. tini reaps what they leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/crier --create-home --shell /usr/sbin/nologin crier
COPY --from=build /crier /usr/local/bin/crier

USER 10001:10001
WORKDIR /var/lib/crier
ENV HOME=/var/lib/crier CRIER_LISTEN=0.0.0.0:8080
# The API and health, the relay's REST API, gRPC, and metrics.
EXPOSE 8080 16000 6000 9464
ENTRYPOINT ["tini", "--", "crier"]
CMD ["serve"]
