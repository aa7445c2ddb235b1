"""What all estimators share. Only ``base`` and ``image_input`` import scikit-learn."""
