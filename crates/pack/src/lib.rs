//! A recording as one file.
