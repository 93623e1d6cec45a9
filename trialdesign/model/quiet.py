"""Keeps what PyMC and its libraries have to say about their own set-up off the user's screen."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# Warning filters and log levels belong to the process. Threads that each saved and restored them would leave them
# silenced for good, so the first one in changes them and the last one out restores them.
_changes, _inside, _counting = ExitStack(), 0, threading.Lock()


@contextmanager
def quietly() -> Iterator[None]:
    global _inside
    with _counting:
        if not _inside:
            _changes.callback(logging.disable, logging.root.manager.disable)
            logging.disable(logging.WARNING)
            _changes.enter_context(warnings.catch_warnings(action="ignore"))
        _inside += 1
    try:
        yield
    finally:
        with _counting:
            _inside -= 1
            if not _inside:
                _changes.close()
