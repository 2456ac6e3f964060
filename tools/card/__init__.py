"""What shows oclfim to be ready for a GPU: builds for each maker, and a trial on the card that is present."""
