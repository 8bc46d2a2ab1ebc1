"""The supervised child processes that decode images and run plugins."""
