"""Following a release of torch: what it has that the specification lacks, and what it does otherwise than the last."""
