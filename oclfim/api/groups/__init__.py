"""An answer for each group of transactions."""
