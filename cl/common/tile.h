// The register tile: count the common bits of TILE rows with TILE others, under a mask.
//
//              b0  b1  b2  b3        cell (i, j) = ones(mask & a_i & b_j)
//         a0 |  0   1   2   3
//         a1 |  4   5   6   7        Nine loads feed sixteen counts, so the tile runs at the
//         a2 |  8   9  10  11        speed of the popcount unit and not of memory.
//         a3 | 12  13  14  15

#include "common/instructions.h"

#define TILE 4
#define CELLS (TILE * TILE)

typedef struct {
    const __global word *row[TILE];
} TileSide;

// Add word w of every row to the sums. If WIDE, each count is shifted left by its lane of `shifts`.
INLINE void add_to_tile(sum_t *sums, const TileSide *a, const TileSide *b, uint w, word mask, word shifts)
{
    word right[TILE];
    UNROLL for (uint j = 0; j < TILE; j++) right[j] = b->row[j][w];
    UNROLL for (uint i = 0; i < TILE; i++) {
        const word left = a->row[i][w] & mask;
        UNROLL for (uint j = 0; j < TILE; j++) {
#if WIDE
            sums[i * TILE + j] += shared_ones(left, right[j]) << shifts;
#else
            sums[i * TILE + j] += shared_ones(left, right[j]);
#endif
        }
    }
}

INLINE ulong lane_sum(word x)
{
#if LANES == 8
    const ulong4 four = x.lo + x.hi;
    const ulong2 two = four.lo + four.hi;
    return two.x + two.y;
#else
    return x;
#endif
}

#ifdef HALF_SUMS
// The totals of four vectors. Only the last step crosses the halves of a register, which is slow.
INLINE ulong4 fold_four(const ulong4 *x)
{
    const ulong4 a = (ulong4)(x[0].x, x[1].x, x[0].z, x[1].z) + (ulong4)(x[0].y, x[1].y, x[0].w, x[1].w);
    const ulong4 b = (ulong4)(x[2].x, x[3].x, x[2].z, x[3].z) + (ulong4)(x[2].y, x[3].y, x[2].w, x[3].w);
    return (ulong4)(a.lo, b.lo) + (ulong4)(a.hi, b.hi);
}
#elif LANES == 8
// The sums of neighbouring lanes: those of a, then those of b.
INLINE ulong8 fold_lanes(ulong8 a, ulong8 b) { return (ulong8)(a.even, b.even) + (ulong8)(a.odd, b.odd); }
#endif

// The total of each cell, which must be below 2^32.
INLINE uint16 tile_totals(const sum_t *sums)
{
#ifdef HALF_SUMS
    ulong4 pairs[CELLS / 2];
    UNROLL for (uint i = 0; i < CELLS / 2; i++) pairs[i] = sums[2 * i] | sums[2 * i + 1] << 32;
    return as_uint16((ulong8)(fold_four(pairs), fold_four(pairs + 4)));
#else
    word pairs[CELLS / 2];
    UNROLL for (uint i = 0; i < CELLS / 2; i++) pairs[i] = sums[2 * i] | (word)sums[2 * i + 1] << 32;
#if LANES == 8
    return as_uint16(fold_lanes(fold_lanes(fold_lanes(pairs[0], pairs[1]), fold_lanes(pairs[2], pairs[3])),
                                fold_lanes(fold_lanes(pairs[4], pairs[5]), fold_lanes(pairs[6], pairs[7]))));
#else
    return as_uint16((ulong8)(pairs[0], pairs[1], pairs[2], pairs[3], pairs[4], pairs[5], pairs[6], pairs[7]));
#endif
#endif
}

// Add what the team's work-items have each counted to `counts`, times 2^shift. The whole team calls this.
// They write side by side, and each reader starts at its own place, so that no two meet in a bank of local memory.
INLINE void add_team_totals(__global count_t *counts, uint16 mine, uint shift, SHARED uint *partial)
{
    uint own[CELLS];
    vstore16(mine, 0, own);
    UNROLL for (uint cell = 0; cell < CELLS; cell++) partial[cell * GROUP + WORK_ITEM] = own[cell];
    team_sync();
    TEAM_FOR(cell, 0, CELLS) {
        uint total = 0;
        _Pragma("unroll 4") for (uint other = 0; other < GROUP; other++)
            total += partial[cell * GROUP + (other + cell) % GROUP];
        counts[cell] += (count_t)total << shift;
    }
    team_sync();
}
