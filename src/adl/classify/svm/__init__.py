"""The support vector machine that classifies codes."""
