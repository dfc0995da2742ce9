//! Keeps Postgres level with the log.
