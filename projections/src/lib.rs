//! Events to rows, and every query.
