//! Runs one guest address space under the software clock.
