"""Each way to reach a loader: a worker, a command for each file, a bundled build, or a call in this process."""
