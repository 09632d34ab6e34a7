"""Uses what differs between hosts: chance, the libraries' code for each CPU, and scheduling."""

import hashlib
import math
import os
import signal
import threading
import time


def work():
    data = os.urandom(10_000)
    print(
        sum(math.sin(byte) for byte in data),
        hashlib.sha256(data).hexdigest(),
        flush=True,
    )


signal.signal(signal.SIGALRM, lambda *_: print("alarm", flush=True))
signal.raise_signal(signal.SIGALRM)
child = os.fork()
thread = threading.Thread(target=work)
thread.start()
thread.join()
if child:
    os.waitpid(child, 0)
    # Long enough for checkpoints, and quick to replay.
    for _ in range(10):
        time.sleep(0.02)
        work()
