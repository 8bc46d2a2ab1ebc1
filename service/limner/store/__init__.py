"""The SQL store. It is the source of truth: all other state can be rebuilt from it."""
