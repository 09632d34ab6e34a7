//! Starts recording engines and stores their logs.
