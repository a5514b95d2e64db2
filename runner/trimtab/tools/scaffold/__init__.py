"""`trimtab init`: the files of a new operator project."""
