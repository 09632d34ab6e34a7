"""Generates the files that workloads read, the same ones on every machine."""

import random
import subprocess
from collections.abc import Callable

from .paths import INPUTS, SOURCES


def ensure(make: Callable[[], None]) -> None:
    """Run a generator unless it has already run to its end."""
    done = INPUTS / f".{make.__name__}"
    if not done.exists():
        make()
        done.touch()


def make_text() -> None:
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 10))) for _ in range(20000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    text = " ".join(rng.choices(words, weights, k=3_000_000)).encode()
    (INPUTS / "text").write_bytes(text)
    (INPUTS / "short-text").write_bytes(text[:6_000_000])


def c_functions(rng: random.Random, count: int) -> str:
    return "".join(
        f"long f{i}(long *a, int n) {{ long s = {rng.randrange(999)};"
        f" for (int i = 0; i < n; i++) switch (a[i] % {rng.randint(3, 9)}) {{"
        f" case 0: s += a[i] * {rng.randrange(99)}; break; case 1: s ^= a[n - i - 1]; break;"
        f" default: for (int j = 0; j < i; j++) s += a[j] >> {rng.randrange(9)}; }} return s; }}\n"
        for i in range(count)
    )


def make_c() -> None:
    rng = random.Random(2)
    (INPUTS / "big.c").write_text(c_functions(rng, 300))
    for i in range(40):
        (INPUTS / f"unit{i}.c").write_text("#include <stdio.h>\n" + c_functions(rng, 10))
    (INPUTS / "Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard unit*.c))\nCFLAGS=-O2\n")


def make_tree() -> None:
    rng = random.Random(3)
    for i in range(40_000):
        path = INPUTS / "tree" / f"d{i % 400}" / f"f{i}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(rng.randbytes(rng.randrange(1000)).hex().encode())


def make_go() -> None:
    subprocess.run(["go", "build", "-o", INPUTS / "pipeline", SOURCES / "pipeline.go"], check=True)


def make_java() -> None:
    subprocess.run(["javac", "-d", INPUTS, SOURCES / "Maps.java"], check=True)
