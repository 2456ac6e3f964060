"""Subgroup discovery: the itemsets whose transactions have an unusual outcome.

digits       the outcome of each transaction goes into the store, as further items
conditions   the store's other items become conditions, and its bins open-ended ranges
counting     passes that give the count of a subgroup and the sums of its outcomes
outcomes     what those totals mean: a gap to the overall rate, a p-value, a bound on every refinement
search       the level-wise search, pruned by that bound
beyond       steps from the best subgroups, past the reach of that search
shortlist    the default list: what a sieve lets through, less what a choice finds to be explained
"""
