//! Packs give back what went in, or an error, whoever made them.

mod damage;
mod forge;
mod forged;
#[path = "../../../recording/tests/untrusted/harness/mod.rs"]
mod harness;
mod limits;
mod round_trip;
#[path = "../../../recording/tests/untrusted/trial/mod.rs"]
mod trial;
