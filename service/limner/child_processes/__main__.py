"""The entry point of a child process."""

import sys
from importlib import import_module

from limner.child_processes.child_runtime import ParentConnection

if __name__ == "__main__":
    # First, so that a library that prints when it is imported cannot corrupt the messages.
    parent = ParentConnection()
    import_module(sys.argv[1]).serve_parent(parent)
