"""Where work runs: threads, a Dask cluster, and reports of progress."""
