"""A store and its servers, on a bridge in the benchmark's own network namespace."""

import contextlib
import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..guarding.backspin import Backspin
from ..guarding.processes import workplace
from ..paths import PROJECT, TARGET, find_program
from ..runner import Failed, Job

PROGRAMS = PROJECT / "tests" / "inputs" / "fleet"
WEED = TARGET / "seaweedfs" / "bin" / "weed"
HUB = "10.9.0.1"
ENDPOINT = f"http://{HUB}:8333"
URL = "s3://bugs/fleet"
KEY, SECRET = "test-key", "test-secret"


def shell(script: str) -> subprocess.CompletedProcess[str]:
    path = f"{os.environ['PATH']}:/usr/sbin"
    environment = {**os.environ, "PATH": path, "no_proxy": "*"}
    return subprocess.run(["sh", "-ec", script], capture_output=True, text=True, env=environment)


@dataclass(frozen=True)
class Server:
    address: str
    job: Job
    folder: Path

    def incidents(self) -> list[Path]:
        return sorted(self.folder.glob("incidents/*"))


class Site:
    def __init__(self, backspin: Backspin, scratch: Path, jobs: contextlib.ExitStack) -> None:
        self.backspin, self.scratch, self._jobs = backspin, scratch, jobs
        self.servers: list[Server] = []

    def wait(self, what: str, is_done: Callable[[], object], pause: float = 0.1) -> None:
        end = time.monotonic() + self.backspin.runner.timeout
        while not is_done():
            if time.monotonic() > end:
                raise Failed(f"waited more than {self.backspin.runner.timeout} s for {what}")
            time.sleep(pause)

    def start(self, argv: list[str], name: str) -> Job:
        words = ["/usr/bin/env", "-C", str(self.scratch), *argv]
        return self._jobs.enter_context(self.backspin.runner.start(words, self.scratch, name))

    def guard(self, command: list[str], *options: str) -> Server:
        """On a new machine. In `command`, {address} stands for its address."""
        number = len(self.servers) + 2
        name, address = f"server{number}", f"10.9.0.{number}"
        script = f"""
            PATH=$PATH:/usr/sbin; ip link set lo up
            ip link add name eth0 type veth peer name {name} netns {os.getpid()}
            nsenter --target {os.getpid()} --net ip link set dev {name} master hub up
            ip address add {address}/24 dev eth0; ip link set dev eth0 up; exec "$@" """
        folder = self.scratch / name
        guard = [self.backspin.path, "guard", "--dir", str(folder), "--fleet", URL, *options, "--"]
        words = guard + [word.format(address=address) for word in command]
        job = self.start(["unshare", "--net", "sh", "-ec", script, "sh", *words], name)
        self.servers.append(Server(address, job, folder))
        place = f"fleet%2Fguards%2F{address.replace('.', '-')}%2F"
        self.wait("a guard to join", lambda: "<Key>" in _request("", f"?prefix={place}").stdout)
        return self.servers[-1]

    def redis(self) -> Server:
        flags = ["--bind", "{address}", "--save", "", "--protected-mode", "no"]
        server = self.guard(["redis-server", *flags])
        fill = f"redis-cli -e -h {server.address} mset few 4 none 0"
        self.wait("redis", lambda: shell(fill).returncode == 0)
        return server

    def chain(self) -> tuple[Server, Server, Server]:
        """nginx, in front of the shop, in front of redis."""
        shop, redis = self.scratch / "shop", self.redis()
        subprocess.run(["gcc", "-g", "-O2", "-o", shop, PROGRAMS / "shop.c"], check=True)
        middle = self.guard([str(shop), "8080", redis.address, "6379"])
        conf = (PROGRAMS / "nginx.conf").read_text().replace("FRONT", "80")
        (self.scratch / "nginx.conf").write_text(conf.replace("SHOP", f"{middle.address}:8080"))
        nginx = [find_program("nginx") or "nginx", "-p", str(self.scratch), "-c", "nginx.conf"]
        front = self.guard([*nginx, "-e", "stderr"])
        self.wait("nginx", lambda: get(front, "few") == "25\n")
        return front, middle, redis


def get(front: Server, key: str) -> str:
    return shell(f"curl -s http://{front.address}/share/{key}").stdout


def _request(flags: str, path: str) -> subprocess.CompletedProcess[str]:
    signing = f"--aws-sigv4 aws:amz:us-east-1:s3 --user {KEY}:{SECRET}"
    signing += " -H x-amz-content-sha256:UNSIGNED-PAYLOAD"
    return shell(f"curl -fsS -m 5 {signing} {flags} '{ENDPOINT}/bugs{path}'")


def store_requests() -> int:
    """How many the store has answered, by its own count."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open("http://127.0.0.1:9324/metrics") as answer:
        counts = re.findall(r"^SeaweedFS_s3_request_total\S* (\S+)", answer.read().decode(), re.M)
    return sum(round(float(count)) for count in counts)


@contextlib.contextmanager
def site(backspin: Backspin) -> Iterator[Site]:
    if not WEED.exists():
        raise Failed("there is no SeaweedFS; scripts/setup installs it")
    os.environ.update(
        BACKSPIN_AWS_ENDPOINT_URL=ENDPOINT,
        BACKSPIN_AWS_ACCESS_KEY_ID=KEY,
        BACKSPIN_AWS_SECRET_ACCESS_KEY=SECRET,
        no_proxy="*",
    )
    bridge = f"""
        ip link set lo up; ip link add name hub address 02:00:00:00:00:01 type bridge
        ip address add {HUB}/24 dev hub; ip link set dev hub up"""
    if (made := shell(bridge)).returncode != 0:
        raise Failed(f"can't make a bridge: {made.stderr}")
    with workplace() as scratch, contextlib.ExitStack() as jobs:
        made_site = Site(backspin, scratch, jobs)
        jobs.callback(_tear_down, made_site)
        store = ["sh", str(PROGRAMS / "seaweed.sh"), str(WEED), HUB]
        made_site.start(store, "store")
        made_site.wait("a bucket", lambda: _request("-X PUT", "").returncode == 0)
        made_site.wait("the store", lambda: _request("-X PUT -d data", "/probe").returncode == 0)
        yield made_site


def _tear_down(ended: Site) -> None:
    """A machine's link would stay for as long as its closed connections do."""
    for link in ["hub", *(server.folder.name for server in ended.servers)]:
        shell(f"ip link delete dev {link}")
