"""Finding the policy in a stored graph, and cutting it out. ``policy.find_policy`` is the entry point."""
