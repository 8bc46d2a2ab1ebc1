"""The stages of a job, from reading sources to saving results."""
