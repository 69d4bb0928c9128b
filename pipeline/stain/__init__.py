"""Stain normalisation: Vahadane and its siblings, batched in torch."""
