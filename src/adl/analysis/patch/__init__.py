"""Analysis dictionaries of image patches."""
