"""Decides which resource runs next, and sees that no resource runs twice at once."""
