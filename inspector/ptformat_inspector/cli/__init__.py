"""The subcommands that read a PyTorch file. Each is a module, imported only when it is chosen."""
