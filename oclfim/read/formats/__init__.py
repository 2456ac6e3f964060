"""File formats and Python objects, each as a table of cells or as lists of labels."""
