"""The depth-first search of projections."""
