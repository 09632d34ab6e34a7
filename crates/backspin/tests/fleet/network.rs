//! Machines that are network namespaces, on a bridge that reaches nothing else.

use std::cell::Cell;

use crate::support::job::{Job, Outcome};
use crate::support::sandbox::Sandbox;

const WAIT: &str = "echo ready; exec cat";

/// It lasts as long as its job.
pub struct Machine<'s> {
    sandbox: &'s Sandbox,
    pub name: &'static str,
    pub address: String,
    pub address6: String,
    job: Job,
}

pub struct Network<'s> {
    /// Has the bridge, and the first address.
    pub hub: Machine<'s>,
    count: Cell<u8>,
}

impl<'s> Network<'s> {
    pub fn new(sandbox: &'s Sandbox) -> Self {
        let script = format!(
            "ip link set lo up; ip link add name hub address 02:00:00:00:00:01 type bridge
            ip address add 10.9.0.1/24 dev hub; ip link set dev hub up; {WAIT}"
        );
        let job =
            sandbox.start(&["unshare", "--map-root-user", "--net", "--uts", "sh", "-ec", &script]);
        job.wait_for("ready");
        let (address, address6) = ("10.9.0.1".into(), String::new());
        Self { hub: Machine { sandbox, name: "hub", address, address6, job }, count: Cell::new(1) }
    }

    /// The bridge's port for it has its name.
    pub fn add(&self, name: &'static str) -> Machine<'s> {
        let (number, hub) = (self.count.get() + 1, self.hub.job.pid());
        let (address, address6) = (format!("10.9.0.{number}"), format!("fd00::{number}"));
        self.count.set(number);
        let script = format!(
            "hostname {name}; ip link set lo up
            ip link add name eth0 type veth peer name {name} netns {hub}
            nsenter --target {hub} --net ip link set dev {name} master hub up
            ip address add {address}/24 dev eth0; ip address add {address6}/64 dev eth0 nodad
            ip link set dev eth0 up; {WAIT}"
        );
        let job = self.hub.start(&["unshare", "--net", "--uts", "sh", "-ec", &script]);
        job.wait_for("ready");
        Machine { sandbox: self.hub.sandbox, name, address, address6, job }
    }
}

impl Machine<'_> {
    pub fn start(&self, words: &[&str]) -> Job {
        let target = format!("--target={}", self.job.pid());
        let enter = ["nsenter", &target, "--user", "--net", "--uts", "--preserve-credentials"];
        self.sandbox.start(&[&enter, words].concat())
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> Outcome {
        self.start(&["sh", "-ec", script]).finish().expect_status(0)
    }

    /// Port 7000 here, as `node.py` takes it.
    pub fn at(&self, scheme: &str) -> String {
        format!("{scheme}:{}:7000", self.address)
    }
}
