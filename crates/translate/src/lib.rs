//! Guest bytes in, host bytes and side tables out.
