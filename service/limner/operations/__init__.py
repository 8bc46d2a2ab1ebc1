"""One function for each write operation, shared by the command line and the API.

An operation normalizes its input, owns its transaction, and does the follow-up work. Its errors
name parameters by their API names, and each interface renders them in its own terms.
"""
