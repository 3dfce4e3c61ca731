"""The active-set method, for a kinked risk from a good start."""
