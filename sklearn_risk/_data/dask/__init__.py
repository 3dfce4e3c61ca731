"""Everything that knows of Dask, which is imported at first need."""
