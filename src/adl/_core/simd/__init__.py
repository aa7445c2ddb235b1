"""Vector primitives and products, which every kernel builds on."""
