"""Analysis dictionary learning."""
