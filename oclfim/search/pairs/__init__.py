"""Level 2 by the kernels that use TID lists. The third way is the product of levelwise/."""
