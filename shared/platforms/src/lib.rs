//! The calls that each platform needs, and what its answers mean.
