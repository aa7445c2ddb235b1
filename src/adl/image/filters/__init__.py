"""The filters behind every restorer."""
