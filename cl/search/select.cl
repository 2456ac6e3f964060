// Pick the frequent cells out of a table of counts, in order, so that only those go to the host.
//
//   counts   3 9 0 | 0 1 2 | 8 0 7      A work-item takes a run of cells. `count_frequent` counts each team's,
//   cells      1   |       | 6   8      the host adds those up, and `list_frequent` writes them to their places.

#include "common/team.h"

#define CELLS_OF_TABLE const __global count_t *counts, uint first, uint end, uint run, ulong min_count
#define RUN_START (first + min(end - first, (uint)get_global_id(0) * run))

INLINE uint frequent_among(const __global count_t *counts, uint size, count_t min_count)
{
    uint found = 0;
    for (uint i = 0; i < size; i++) found += counts[i] >= min_count;
    return found;
}

KERNEL count_frequent(CELLS_OF_TABLE, __global uint *found)
{
    SHARED uint room[SCAN_ROOM];
    uint total;
    team_sum_before(frequent_among(counts + RUN_START, min(run, end - RUN_START), min_count), room, &total);
    if (LEADER) found[TEAM] = total;
}

KERNEL list_frequent(CELLS_OF_TABLE, const __global uint *team_starts, __global uint *cells, __global count_t *values)
{
    SHARED uint room[SCAN_ROOM];
    const uint start = RUN_START, size = team_starts[TEAM + 1] > team_starts[TEAM] ? min(run, end - start) : 0;
    const uint own = GROUP == 1 ? 0 : frequent_among(counts + start, size, min_count);
    uint total, at = team_starts[TEAM] + team_sum_before(own, room, &total);
    for (uint cell = start; cell < start + size; cell++)
        if (counts[cell] >= min_count) cells[at] = cell, values[at++] = counts[cell];
}
