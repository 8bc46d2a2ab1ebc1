"""Audits: how right a plugin is on this collection, from one random sample of its tags."""
