"""Runs jobs: reads sources, plans, fetches images, runs plugins and saves their findings."""
