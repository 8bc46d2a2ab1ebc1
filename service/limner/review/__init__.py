"""Human review of plugin output: decisions, queues, publishing policies and stated precision."""
