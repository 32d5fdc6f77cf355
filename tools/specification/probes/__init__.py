"""Scripts that ask any release of real torch a question, in a fresh process. They import nothing of the project."""
