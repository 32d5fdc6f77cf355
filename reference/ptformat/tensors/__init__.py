"""From storages and the calls of reconstructors to tensors, and from tensors to their content."""
