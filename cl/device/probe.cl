// The self-test: small jobs with known answers, whose speed feeds the cost model.

#include "common/tile.h"

// Each team counts the tile of the first four rows against the next four, `repeats` times over.
KERNEL count_rows(const __global ulong *lanes, uint width, uint repeats, __global uint *counts)
{
    SHARED uint partial[GROUP * CELLS];
    const __global word *rows = (const __global word *)lanes;
    const uint words = width / LANES;
    TileSide a, b;
    UNROLL for (uint i = 0; i < TILE; i++) {
        a.row[i] = rows + i * words;
        b.row[i] = rows + (TILE + i) * words;
    }
    sum_t sums[CELLS] = {0};
    for (uint repeat = 0; repeat < repeats; repeat++)
        TEAM_FOR(w, 0, words) add_to_tile(sums, &a, &b, w, ~(word)0, 0);
    TEAM_FOR(cell, 0, CELLS) counts[TEAM * CELLS + cell] = 0;
    add_team_totals(counts + TEAM * CELLS, tile_totals(sums), 0, partial);
}

// Each work-item adds one to `repeats` scattered counters of its team's table. `size` is a power of two.
KERNEL scatter(__global uint *tables, uint size, uint repeats)
{
    __global uint *table = tables + TEAM * size;
    TEAM_FOR(i, 0, repeats * GROUP) (void)team_add(table + (i * 2654435761u >> 12 & (size - 1)), 1);
}

// Count to `turns`, through memory, so that the loop really runs.
KERNEL loop(uint turns, volatile __global uint *done)
{
    for (uint turn = 0; LEADER && turn < turns; turn++) *done += 1;
}
