"""One run: its variables, its proxy, masking, the verdict and the record."""
