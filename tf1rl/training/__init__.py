"""The parts of an agent. Each owns its state, and none holds the agent."""
