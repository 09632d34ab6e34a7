//! lldb, an editor, and a gdb that was started by hand.

use std::fs;

use serde_json::{Value, json};

use crate::session::{Gdb, Transcript, overrun};
use crate::support::job::Job;
use crate::support::sandbox::BACKSPIN;
use crate::wire::serve;

#[test]
fn lldb_goes_back_to_the_write_that_caused_the_crash() {
    let sandbox = overrun();
    let script = "watchpoint set variable account.balance\nprocess continue -R\nbt
                  watchpoint delete 1\nprocess continue -F\nbt\n";
    fs::write(sandbox.path("script"), script).unwrap();
    let outcome = sandbox.backspin(&["debug", "--lldb", "--batch", "-x", &sandbox.path("script")]);
    Transcript(outcome).expect(&[
        "SIGSEGV",
        "watchpoint 1",
        "slot=4",
        "the bad write",
        "`main",
        "SIGUSR1",
        "libc.so.6`",
    ]);
}

#[test]
fn a_gdb_with_none_of_our_settings_gets_its_files_from_the_port() {
    let sandbox = overrun();
    sandbox.clear_work();
    let (server, address) = serve(&sandbox);
    let commands = [
        &format!("target remote {address}"),
        "watch -l account.balance",
        "reverse-continue",
        "monitor when",
    ];
    let arguments: Vec<_> = commands.into_iter().flat_map(|command| ["-ex", command]).collect();
    let outcome = sandbox.run(&[&["gdb", "-batch"][..], &arguments].concat()).expect_status(0);
    Transcript(outcome).expect(&["// the bad write"]);
    server.finish().expect_status(0);
}

/// gdb as an editor's debug adapter.
struct Adapter {
    job: Job,
    sent: u64,
}

impl Adapter {
    fn send(&mut self, command: &str, arguments: &Value) -> u64 {
        self.sent += 1;
        let request = json!({"seq": self.sent, "type": "request", "command": command, "arguments": arguments});
        self.job.send(&format!("Content-Length: {}\r\n\r\n{request}", request.to_string().len()));
        self.sent
    }

    /// Waits for the `count`th message that passes `test`.
    fn wait(&self, count: usize, test: impl Fn(&Value) -> bool) -> Value {
        self.job.wait_until("a message", || {
            let all = self.job.out();
            let bodies = all
                .split("Content-Length: ")
                .filter_map(|part| Some(part.split_once("\r\n\r\n")?.1));
            bodies.filter_map(|body| serde_json::from_str(body).ok()).filter(&test).nth(count - 1)
        })
    }

    fn ask(&mut self, command: &str, arguments: &Value) -> Value {
        let number = self.send(command, arguments);
        let response = self.wait(1, |message| message["request_seq"] == number);
        assert_eq!(response["success"], true, "{response}");
        response["body"].clone()
    }

    fn console(&mut self, command: &str) -> String {
        self.ask("evaluate", &json!({"expression": command, "context": "repl"}))["result"]
            .to_string()
    }

    fn top_frame(&mut self) -> Value {
        self.ask("stackTrace", &json!({"threadId": 1}))["stackFrames"][0]["name"].clone()
    }
}

#[test]
fn the_documented_launch_configuration_works_through_gdbs_debug_adapter() {
    let manual = include_str!("../../../../docs/debugging.md");
    let block = manual.split("```json\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let mut configuration =
        serde_json::from_str::<Value>(block).unwrap()["configurations"][0].take();
    let set_up = manual.lines().find(|line| line.starts_with("python exec(")).unwrap();

    let sandbox = overrun();
    let (server, address) = serve(&sandbox);
    configuration["target"] = address.into();
    let mut adapter =
        Adapter { job: sandbox.start(&[&Gdb::NEWEST.program(), "-i", "dap"]), sent: 0 };
    adapter.ask("initialize", &json!({"adapterID": configuration["type"]}));
    let attach = adapter.send(configuration["request"].as_str().unwrap(), &configuration);
    adapter.ask("configurationDone", &json!({}));
    assert_eq!(adapter.wait(1, |message| message["request_seq"] == attach)["success"], true);
    adapter.wait(1, |message| message["event"] == "stopped");
    assert_eq!(adapter.top_frame(), "main");

    adapter.console(set_up);
    adapter.console("watch -l account.balance");
    adapter.console("reverse-continue");
    adapter.wait(2, |message| message["event"] == "stopped");
    assert_eq!(adapter.top_frame(), "remember");
    adapter.console("undo");
    assert_eq!(adapter.top_frame(), "main");
    assert!(adapter.console("when").contains("1:"));
    adapter.ask("disconnect", &json!({}));
    server.finish().expect_status(0);
}

#[test]
fn a_missing_debugger_or_script_is_named() {
    let sandbox = overrun();
    sandbox
        .run(&["env", "PATH=/nowhere", BACKSPIN, "debug"])
        .expect_status(127)
        .expect_message(&["gdb", "--port"]);
    sandbox
        .backspin(&["debug", "-x", "nothing.gdb"])
        .expect_status(125)
        .expect_message(&["nothing.gdb"]);
}
