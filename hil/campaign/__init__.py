"""Many trials of one policy or of a folder of checkpoints, on this machine's cores or on a Dask cluster."""
