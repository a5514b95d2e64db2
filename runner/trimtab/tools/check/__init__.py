"""`trimtab check`: finds what would go wrong with an operator project, without a cluster.

`project.check_project` reads the files and hands them to one module for each subject.
"""
