"""How a benchmark ends when it can't go on."""

import subprocess
import sys
from collections.abc import Callable
from typing import NoReturn

from .runner import Failed


def launch(main: Callable[[], int]) -> NoReturn:
    """Exits with the status of `main`, or with the reason why it had none."""
    try:
        sys.exit(main())
    except (OSError, RuntimeError, Failed, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
