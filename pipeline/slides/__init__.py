"""Whole slides: reading tiles, finding tissue, and labelling tiles."""
