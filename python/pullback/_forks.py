"""What a fork waits for, so that the child inherits no lock that a lost thread holds."""

import importlib
import os
import threading
from typing import Any

# For short work on the package's own state. Its holder must not call the engine.
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def imported(name: str) -> Any:
    """The module. A child that inherited it half imported would wait for the rest for ever."""
    with lock:
        return importlib.import_module(name)
