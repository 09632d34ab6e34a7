"""The time from a crash of the shop until nginx and redis have its peers' windows as incidents."""

import json
import sys
import time
from datetime import datetime

from ..guarding.backspin import Backspin
from ..report import figure, table
from ..runner import Failed
from .site import URL, Site, get, site

CEILING_SECONDS = 3
LOADS = {
    "None": "",
    "A client keeps redis busy": "redis-benchmark -h {redis} -q -l -c 20 -r 100000 -t set,get",
    "A client keeps all three busy": "ab -q -r -n 100000000 -c 8 http://{nginx}/share/few",
}
HEADING = ["Load before the failure", "redis kept, s", "nginx kept, s", "Ceiling", "`origin`, s"]


def measure(backspin: Backspin, failures: int, busy_seconds: int) -> str:
    rows = [HEADING]
    for words, load in LOADS.items():
        print(f"  load: {words}", file=sys.stderr)
        runs = []
        for _ in range(failures):
            with site(backspin) as here:
                runs.append(_fail(here, load, busy_seconds))
        redis, nginx, origin = map(max, zip(*runs, strict=True))
        kept = [figure(it, ".2f", CEILING_SECONDS) for it in (redis, nginx)]
        rows.append([words, *kept, str(CEILING_SECONDS), figure(origin, ".2f")])
    return f"{table(rows)}\n\nEach is the worst of {failures}. A load lasts {busy_seconds} s."


def _fail(here: Site, load: str, busy_seconds: int) -> tuple[float, float, float]:
    nginx, shop, redis = here.chain()
    if load:
        client = here.start(load.format(redis=redis.address, nginx=nginx.address).split(), "load")
        time.sleep(busy_seconds)
        client.expect_running()
    get(nginx, "none")
    seen: dict[str, float] = {}

    def are_kept() -> bool:
        for server in (redis, nginx):
            if server.incidents():
                seen.setdefault(server.address, time.time())
        return len(seen) == 2

    here.wait("the peers' windows", are_kept, 0.02)
    if load:
        client.process.terminate()
    here.backspin.runner.finish(shop.job)
    [crash] = shop.incidents()
    _, info = here.backspin.run(here.scratch, "info", crash, "--json")
    failed = datetime.fromisoformat(json.loads(info)["incident"]["time"]).timestamp()
    here.wait("the upload", lambda: list(redis.folder.glob("fleet/uploaded/*")))
    run, origin = here.backspin.run(here.scratch, "origin", crash, "--fleet", URL, "--json")
    if json.loads(origin)["fate"] != "found" or json.loads(origin)["inferred"]:
        raise Failed(f"`origin` said {origin}")
    return seen[redis.address] - failed, seen[nginx.address] - failed, run.seconds
