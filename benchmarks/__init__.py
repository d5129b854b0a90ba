"""Scripts, each run from the root of a checkout as `python -m benchmarks.FOLDER.NAME`. See docs/benchmarks.md."""
