//! Every use case, once.
