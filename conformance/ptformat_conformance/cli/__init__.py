"""The `ptformat` command: the subcommands of the inspector, and those of the suite."""
