"""What is in a file, what is wrong with it, and what can be made of it: what `ptformat` does to a file."""
