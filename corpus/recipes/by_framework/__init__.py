"""The `ecosystem` profile: what frameworks write through their usual calls. A recipe runs in their environment."""
