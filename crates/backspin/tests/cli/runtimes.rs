//! Interpreters, and virtual machines that compile as they run.

use crate::support::sandbox::{Sandbox, input};

#[test]
fn python_uses_threads_children_and_extension_modules() {
    let script = "
import concurrent.futures, hashlib, json, subprocess
def digest(n): return hashlib.sha256(json.dumps(list(range(n))).encode()).hexdigest()
print(*concurrent.futures.ThreadPoolExecutor(3).map(digest, range(20000, 20006)))
print(subprocess.check_output(['echo', 'child']))";
    Sandbox::new().expect_as_natively("", &["python3", "-c", script]);
}

#[test]
fn lua_runs_coroutines_and_catches_errors() {
    let script = "local next = coroutine.wrap(function()
                      for i = 1, 1e5 do coroutine.yield(tostring(i)) end
                  end)
                  local length = 0
                  for _ = 1, 1e5 do length = length + #next() end
                  print(length, pcall(error, 'caught'))";
    Sandbox::new().expect_as_natively("", &["lua5.4", "-e", script]);
}

#[test]
fn ruby_runs_threads_fibers_and_a_child() {
    Sandbox::new().expect_as_natively("", &["ruby", &input("tasks.rb")]);
}

#[test]
fn node_optimises_and_deoptimises_on_three_threads() {
    Sandbox::new().expect_as_natively("", &["node", &input("workers.js")]);
}

#[test]
fn java_compiles_and_collects_while_threads_run() {
    let sandbox = Sandbox::new();
    let classes = sandbox.path("classes");
    sandbox.run(&["javac", "-d", &classes, &input("Workers.java")]).expect_status(0);
    sandbox.expect_as_natively("", &["java", "-Xmx64m", "-cp", &classes, "Workers"]);
}
