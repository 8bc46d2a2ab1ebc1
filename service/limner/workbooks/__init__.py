"""Reads xlsx, xlsb, xls and ods files in a child process, with limits on memory and time."""
