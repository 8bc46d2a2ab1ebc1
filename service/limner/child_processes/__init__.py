"""Supervised child processes, which isolate native code that may crash or hang."""
