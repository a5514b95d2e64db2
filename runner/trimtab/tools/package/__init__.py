"""`trimtab package`: a project's manifests as one file, a Helm chart or an OLM bundle.

`release.Release` is what they all start from, and `output` writes them.
"""
