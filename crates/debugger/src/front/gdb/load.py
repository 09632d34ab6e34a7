"""Makes modules of backspin's Python for gdb. The server adds a call of `load_backspin`."""

import json
import sys
import types


def load_backspin(encoded: str) -> None:
    sources, settings = json.loads(encoded)
    if "backspin_setup" in sys.modules:
        return
    for name, source in sources:
        module = sys.modules[name] = types.ModuleType(name)
        exec(compile(source, name + ".py", "exec"), module.__dict__)
    sys.modules["backspin_setup"].start(settings)
