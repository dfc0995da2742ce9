//! The one binary: roles, dev and admin.

fn main() {}
