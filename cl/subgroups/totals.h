// What is added up over the transactions of a subgroup. oclfim/discovery/outcomes.py reads these totals.
//
// A pass sees some lanes of a chunk as a view of bitmaps:
//
//   row 0        the scope: the transactions that have an outcome
//   row 1        the positives, for an outcome of yes or no
//   row 2 ...    conditions, and then strata
//
// A numeric outcome is an unsigned whole number per transaction, in two parts: | coarse | fine |.
// Whole numbers add up to the same total in any order, so every device gives the same answer.

#include "common/instructions.h"

#ifndef NUMERIC
#define NUMERIC 0  // 1 when the outcome is a number
#endif

#define VIEW __global ulong *view, uint stride, uint view_rows, uint first_lane, uint lanes
#define SCOPE 0
#define POSITIVES 1

#define COUNT 0
#define LEAST 1          // the coarse part, which is the outcome rounded down; or 1 for a positive
#define MOST 2           // the outcome rounded up
#define ABOVE 3          // how far that is above the mean
#define ABOVE_SQUARED 4  // in units of 2^coarse_bits, rounded up
#define BELOW 5
#define BELOW_SQUARED 6
#define FINE 7
#define TERMS (NUMERIC ? 8 : 2)
#define MOST_TERMS 8

// The centre is the coarse part of the mean.
#define SCALE uint fine_bits, uint coarse_bits, ulong centre

INLINE ulong squared(ulong x, uint coarse_bits) { return (x * x + (1UL << coarse_bits) - 1) >> coarse_bits; }

// Add the terms of a value that lies between `low` and `high`. Each errs on the side that keeps a bound true.
INLINE void add_terms(ulong *sums, ulong low, ulong high, SCALE)
{
    const ulong fine_mask = (1UL << fine_bits) - 1;
    const ulong least = low >> fine_bits, most = (high + fine_mask) >> fine_bits;
    const ulong above = most > centre ? most - centre : 0, below = least <= centre ? centre + 1 - least : 0;
    sums[COUNT] += 1;
    sums[LEAST] += least;
    sums[MOST] += most;
    sums[ABOVE] += above;
    sums[ABOVE_SQUARED] += squared(above, coarse_bits);
    sums[BELOW] += below;
    sums[BELOW_SQUARED] += squared(below, coarse_bits);
    sums[FINE] += low & fine_mask;
}

// Add up to MOST_TERMS sums of every work-item to `totals`, times 2^shift. The whole team calls this.
INLINE void add_team_sums(__global ulong *totals, const ulong *own, uint size, uint shift, SHARED ulong *partial)
{
    for (uint i = 0; i < size; i++) partial[i * GROUP + WORK_ITEM] = own[i];
    team_sync();
    TEAM_FOR(i, 0, size) {
        ulong total = 0;
        for (uint other = 0; other < GROUP; other++) total += partial[i * GROUP + (other + i) % GROUP];
        totals[i] += total << shift;
    }
    team_sync();
}
