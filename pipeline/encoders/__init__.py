"""Frozen backbones, and the ways to run them fast."""
