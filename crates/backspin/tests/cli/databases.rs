//! Databases, whose processes share memory and files.

use std::fs;

use rustix::process::{Signal, kill_process};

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

#[test]
fn sqlite_in_wal_mode_takes_writes_from_two_processes() {
    let set_up = "sqlite3 data.db 'PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 0 AS n'
                  yes 'UPDATE t SET n = n + 1;' | head -n 300 >updates.sql";
    // Neither writer starts until both have the database open.
    let script = "mkfifo meeting
                  write() {
                      sqlite3 -bail data.db '.timeout 100000' 'PRAGMA synchronous = NORMAL' \\
                          'SELECT n FROM t WHERE n < 0' \".shell : $1meeting\" '.read updates.sql'
                  }
                  write '<' & write '>'; wait $!
                  sqlite3 data.db 'PRAGMA journal_mode' 'PRAGMA integrity_check' 'SELECT n FROM t'";
    let recorded = Sandbox::new().expect_as_natively(set_up, &["sh", "-ec", script]);
    assert_eq!(recorded.out(), "wal\nok\n600\n");
}

/// Debian keeps the server's programs off the PATH, in a folder for each version.
fn postgresql_program(name: &str) -> String {
    let versions = fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is not installed");
    let programs = versions.map(|version| version.unwrap().path().join("bin").join(name));
    programs.filter(|program| program.exists()).max().unwrap().display().to_string()
}

#[test]
fn postgresql_keeps_its_books_under_four_pgbench_clients() {
    let sandbox = Sandbox::unprivileged();
    let sockets = sandbox.path("work");
    let client = |name: &str, args: &[&str]| {
        let program = postgresql_program(name);
        sandbox.run(&[&[&program, "-h", &sockets], args].concat())
    };
    sandbox.run(&[&postgresql_program("initdb"), "--no-sync", "data"]).expect_status(0);
    let postgres = postgresql_program("postgres");
    let server = sandbox.start_recording(&[&postgres, "-D", "data", "-h", "", "-k", &sockets]);
    server.wait_until("it was ready", || (client("pg_isready", &[]).status == 0).then_some(()));

    client("pgbench", &["--initialize", "postgres"]).expect_status(0);
    client("pgbench", &["-c", "4", "-t", "100", "postgres"]).expect_status(0);
    let audit = "SELECT count(*), sum(delta) = (SELECT sum(abalance) FROM pgbench_accounts)
                 FROM pgbench_history";
    assert_eq!(client("psql", &["-Atc", audit, "postgres"]).out(), "400|t\n");

    kill_process(server.pid(), Signal::TERM).unwrap();
    sandbox.expect_replay(&server.finish().expect_status(0));
}
