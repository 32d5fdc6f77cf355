"""Running the grammars of torch-save.md on a file. Their terminals are as the chapter's prose has them."""
