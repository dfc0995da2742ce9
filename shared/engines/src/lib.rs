//! Private nats-server and Postgres processes, for crier dev and the tests.
