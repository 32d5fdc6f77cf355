"""The `ptformat` command. Each subcommand is a module, imported only when it is chosen."""
