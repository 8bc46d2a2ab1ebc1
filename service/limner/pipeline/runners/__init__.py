"""Schedules the stages of jobs. `local`, `background` and `distributed` all build on `core`."""
