//! Databases, whose processes share memory and files.

use crate::support::sandbox::Sandbox;

#[test]
fn sqlite_fills_and_queries_a_database() {
    let sql = "CREATE TABLE t AS SELECT value AS n FROM generate_series(1, 50000);
               CREATE INDEX i ON t(n % 97); SELECT sum(n) FROM t;";
    assert_eq!(
        Sandbox::new().expect_as_natively("", &["sqlite3", "data.db", sql]).out(),
        "1250025000\n"
    );
}
