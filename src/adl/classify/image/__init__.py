"""``ImageClassifier`` and its parts."""
