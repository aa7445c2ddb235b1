"""Dense algebra and sums over rows."""
