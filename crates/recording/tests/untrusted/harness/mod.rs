//! What the tests of both stored forms share with the fuzz targets.

pub mod input;
pub mod survey;
