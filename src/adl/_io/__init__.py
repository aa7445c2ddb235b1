"""Model files and picture files."""
