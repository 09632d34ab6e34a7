pub fn greeting() -> String {
    format!("hello from {} {}", env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
}
