"""One module for each agency: where its files are, and how they are read."""
