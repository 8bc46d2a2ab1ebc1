"""Configures logging for long-running processes."""

import logging
import sys

from pythonjsonlogger.json import JsonFormatter


def configure_service_logging() -> None:
    """Log to stderr: plain text on a terminal, and JSON lines otherwise.

    Limner's loggers emit INFO and above, unless set lower. Other libraries emit WARNING and above.
    """
    handler = logging.StreamHandler()
    if sys.stderr.isatty():
        formatter = logging.Formatter(
            "%(asctime)s %(levelname)s %(job)s %(message)s", defaults={"job": "-"}
        )
    else:
        formatter = JsonFormatter(
            "%(levelname)s %(name)s %(message)s",
            rename_fields={"levelname": "level", "name": "logger"},
            timestamp="time",
        )
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    limner_logger = logging.getLogger("limner")
    if limner_logger.level == logging.NOTSET or limner_logger.level > logging.INFO:
        limner_logger.setLevel(logging.INFO)
