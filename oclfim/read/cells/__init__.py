"""Columns of cells, and what their text may hold: numbers, dates and lists. Nothing here knows of tables."""
