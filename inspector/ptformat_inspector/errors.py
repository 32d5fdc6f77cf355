"""The errors that are the user's to mend, and not the file's."""


class BadRequest(Exception):
    """An option such as `--part` or `--unlisted` names something that the file does not have."""
