// Count the occurrences of every code, to learn which items to keep and in which order.

#include "common/team.h"

// A team of one has no atomics, and so needs a table of its own. A GPU's teams share one.
KERNEL count_codes(const __global uint *codes, uint size, __global uint *tables, uint table_count, uint table_size)
{
    __global uint *table = tables + TEAM % table_count * table_size;
    const uint end = part_start(size, TEAM + 1, TEAMS);
    TEAM_FOR(i, part_start(size, TEAM, TEAMS), end) (void)team_add(table + codes[i], 1);
}
