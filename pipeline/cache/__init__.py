"""Feature caches: one interface over a Zarr and an HDF5 store."""
