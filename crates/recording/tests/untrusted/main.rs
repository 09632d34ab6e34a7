//! A folder that a stranger made, with correct checksums.

extern crate backspin_recording as recording;

mod checkpoints;
mod forge;
mod harness;
mod journals;
mod trial;
