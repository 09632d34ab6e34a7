//! The executable that hosts a guest, live or replayed.
