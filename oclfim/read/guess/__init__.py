"""What the first rows of a file make certain: its separator, header and layout. Anything less is a question."""
