"""`trimtab add`: one more kind, in a project from `trimtab init` or from operator-sdk."""
