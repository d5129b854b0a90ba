"""Whether a classifier leans on where its texts came from: `audit` and `split`."""
