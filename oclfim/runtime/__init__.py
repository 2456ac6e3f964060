"""What the stages of one job share: the budget, temporary files, threads, ranks and safe output files."""
