from support.engines import drivers  # noqa: F401
