"""How a table holds its transactions, and the reader of each layout."""
