"""Reads PDF files with PDFium, in child processes with a timeout and a memory limit."""
