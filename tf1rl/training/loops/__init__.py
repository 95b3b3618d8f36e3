"""When an agent steps and when it updates, and the experience that it keeps in between."""
