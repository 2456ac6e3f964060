// Count candidates by prefix class, as a product of bit matrices.
//
//   itemsets   P a        A level's itemsets are a table, with each class's rows together. Joining two rows
//              P b        of a class gives a candidate, whose count is ones(P & a & b). P is ANDed once per
//              P c        class, and the members are counted a tile at a time. Level 2 has an empty P.

#include "common/chunk.h"
#include "common/tile.h"

typedef struct {
    uint first, last;  // the itemsets of the class
    uint left, right;  // the first itemset of each side of the tile
} Tile;

// Add to `counts` the cells of tiles first_tile <= i < end_tile. Each team takes a run of them.
KERNEL count_tiles(const __global ulong *view, uint stride, uint lanes, uint shift, const __global uint *itemsets,
                   uint length, const __global Tile *tiles, uint first_tile, uint end_tile, __global count_t *counts)
{
    SHARED word prefix[MAX_WIDTH / LANES];  // each work-item reads only the words that it wrote
    SHARED uint partial[GROUP * CELLS];
    const __global word *rows = (const __global word *)view;
    const uint words = lanes / LANES, pitch = stride / LANES;
    const uint end = first_tile + part_start(end_tile - first_tile, TEAM + 1, TEAMS);
    uint class = NONE;

    for (uint i = first_tile + part_start(end_tile - first_tile, TEAM, TEAMS); i < end; i++) {
        const Tile tile = tiles[i];
        if (tile.first != class) {
            class = tile.first;
            TEAM_FOR(w, 0, words) {
                word common = ~(word)0;
                for (uint k = 0; k + 1 < length; k++) common &= rows[itemsets[class * length + k] * pitch + w];
                prefix[w] = common;
            }
        }
        TileSide a, b;
        UNROLL for (uint k = 0; k < TILE; k++) {
            a.row[k] = rows + itemsets[(min(tile.left + k, tile.last) + 1) * length - 1] * pitch;
            b.row[k] = rows + itemsets[(min(tile.right + k, tile.last) + 1) * length - 1] * pitch;
        }
        sum_t sums[CELLS] = {0};
        if (length == 1) {
            TEAM_FOR(w, 0, words) add_to_tile(sums, &a, &b, w, ~(word)0, 0);
        } else {
            TEAM_FOR(w, 0, words) add_to_tile(sums, &a, &b, w, prefix[w], 0);
        }
        add_team_totals(counts + i * CELLS, tile_totals(sums), shift, partial);
    }
}
