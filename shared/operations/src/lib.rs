//! An operator's use cases: reading the log, explaining one object, backup and restore.
//!
//! They are apart from `app`, which every service builds on, and only the command line calls them.

pub mod backup;
pub mod explain;
pub mod log;
pub mod terminal;
pub mod unsettled;
