"""Learning synthesis dictionaries."""
