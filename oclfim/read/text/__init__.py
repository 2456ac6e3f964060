"""FIMI and SPMF text, which kernels parse, and the vocabulary that gives words their codes."""
