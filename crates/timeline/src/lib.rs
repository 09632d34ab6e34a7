//! Drives replaying engines.
