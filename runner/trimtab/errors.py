"""The one error type that reaches users as a message and never as a traceback."""


class TrimtabError(Exception):
    """Something that the user can mend. The message names the cause and, if known, a remedy."""
