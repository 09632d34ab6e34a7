"""A chain of three, alone and then among bystanders, each of which has answered a client."""

import time

from ..guarding.backspin import Backspin
from ..report import figure, table
from .site import Site, get, site, store_requests

CHAIN = 3
# Longer than a guard waits for answers, and so than it may go on asking.
AFTERMATH_SECONDS = 20


def measure(backspin: Backspin, guards: int, idle_seconds: int) -> str:
    with site(backspin) as here:
        nginx, _, _ = here.chain()
        few = _idle_requests(here, idle_seconds)
        for _ in range(guards - CHAIN):
            here.redis()
        many = _idle_requests(here, idle_seconds)
        before = store_requests()
        get(nginx, "none")
        time.sleep(AFTERMATH_SECONDS)
        added = store_requests() - before - many * (guards - 1) * AFTERMATH_SECONDS
        keepers = [server for server in here.servers if server.incidents()]
        in_chain = sum(server in here.servers[:CHAIN] for server in keepers)
    rows = [
        ["", "Measured"],
        [f"Requests a second of an idle guard, among {CHAIN}", figure(few, ".2f")],
        [f"The same among {guards}", figure(many, ".2f")],
        ["Guards that keep anything after a crash in the chain", figure(len(keepers), "d", CHAIN)],
        ["Those of them that are in the chain", str(in_chain)],
        ["Requests that the crash adds, uploads included", figure(added, ".0f")],
    ]
    return table(rows)


def _idle_requests(here: Site, seconds: int) -> float:
    time.sleep(2)
    before = store_requests()
    time.sleep(seconds)
    for server in here.servers:
        server.job.expect_running()
    return (store_requests() - before) / seconds / len(here.servers)
