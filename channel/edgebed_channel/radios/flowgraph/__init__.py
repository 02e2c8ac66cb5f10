"""In a folder of its own, so that no module of ours shadows GNU Radio when it runs as a script."""
