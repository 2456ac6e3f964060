// A frame's panel: the counts of its next TILE children with every column, which are those children's own columns.

#include "deep/node.h"
#if GROUP == 1
#include "deep/sparse.h"
#endif

// Words of a tile that repay a work-item for adding its counts to the others': where some would otherwise be idle,
// and where the only gain is that neighbours read neighbouring words.
#define LEAST_SHARE 8
#ifndef AMPLE_SHARE
#define AMPLE_SHARE 32
#endif

INLINE uint first_panel_column(const __global Frame *f) { return CONDENSED ? 0 : f->panel_first + 1; }
INLINE uint panel_tiles(const __global Frame *f) { return ceil_div(f->size - first_panel_column(f), TILE); }

// How many work-items share each tile of the panel: a power of two. They take neighbouring words of the same rows,
// and add up their counts with atomics, which OpenCL promises only for 32 bits.
INLINE uint sharers_of_tile(const __global Frame *f)
{
    if (GROUP == 1 || WIDE) return 1;
    const uint wanted = max(min(GROUP / max(1u, panel_tiles(f)), f->words / LEAST_SHARE), f->words / AMPLE_SHARE);
    return 1u << (31 - clz(clamp(wanted, 1u, (uint)GROUP)));
}

INLINE uint work_of_tiles(const __global Frame *f)
{
    return (f->size - (CONDENSED ? 0 : f->next)) / TILE * (f->words + 2);
}

// Leader: choose the children whose counts the team works out next.
INLINE void plan_panel(SHARED Search *s)
{
    __global Frame *f = s->frame;
    f->panel_first = f->next;
    f->panel_end = children_are_last(s, f) ? f->next : min(f->next + TILE, f->end);
    s->counting = f->panel_end > f->panel_first;
    if (GROUP > 1) s->work += work_of_tiles(f) + LEADER_WORK(4);
}

// Team: clear the panel, if work-items are going to add to it.
INLINE void clear_panel(SHARED Search *s)
{
    const __global Frame *f = s->frame;
    if (sharers_of_tile(f) == 1) return;
    TEAM_FOR(i, 0, panel_tiles(f) * CELLS) f->panel[i % TILE * f->stride + first_panel_column(f) + i / TILE] = 0;
}

// Add every `step`-th of the words first <= w < end to the sums of a tile.
INLINE void add_to_panel_tile(const __global Frame *f, cell_sum *sums, const TileSide *a, const TileSide *b, uint first,
                              uint end, uint step, bool shifted, bool halved)
{
    const __global word *masks = f->mask;
    for (uint w = first; w < end; w += step) {
        const word mask = masks[w], shifts = shifted ? f->shifts[w] : 0;
        word right[TILE];
        UNROLL for (uint j = 0; j < TILE; j++) right[j] = b->row[j][w];
        UNROLL for (uint i = 0; i < TILE; i++) {
            const word left = a->row[i][w] & mask;
            UNROLL for (uint j = 0; j < TILE; j++)
                sums[i * TILE + j] += shared_weight(left, right[j], shifted, shifts, halved);
        }
    }
}

// Clear the counts of kin in the tile at `column`. Every work-item that shares the tile does so after it has added.
INLINE void part_kin(SHARED Search *s, uint column, uint sharers)
{
    const __global Frame *f = s->frame;
    for (uint child = f->panel_first; child < f->panel_end; child++) {
        for (uint other = column; other < min(column + TILE, f->size); other++) {
            __global count_t *count = f->panel + (child - f->panel_first) * f->stride + other;
            if (!are_kin(s, f->items[child], f->items[other])) continue;
            if (sharers > 1) atomic_and((__global uint *)count, 0);
            else *count = 0;
        }
    }
}

// Team: count the panel's children with every column that they may be joined with.
INLINE void count_panel(SHARED Search *s)
{
    const __global Frame *f = s->frame;
    const uint first = first_panel_column(f), size = f->size, words = f->words, stride = f->stride;
    const uint sharers = sharers_of_tile(f), tasks = panel_tiles(f) * sharers;
    const uint plain = end_of_plain(f), full = end_of_full(f);
    const __global word *rows = f->rows;
    const __global uint *slots = f->slots;
    const __global count_t *folded = f->folded;
    __global count_t *panel = f->panel;
    CHECK(s, first + TILE * panel_tiles(f) <= stride);
#if GROUP == 1
    if (!has_kin(s) && is_sparse(s, first)) {
        for (uint child = f->panel_first; child < f->panel_end; child++)
            count_by_signatures(s, child, CONDENSED ? 0 : child + 1, panel + (child - f->panel_first) * stride);
        return;
    }
    s->work += work_of_tiles(f);
#endif
    TileSide a, b;
    UNROLL for (uint i = 0; i < TILE; i++) a.row[i] = rows + slots[min(f->panel_first + i, f->panel_end - 1)];
    TEAM_FOR(task, 0, tasks) {
        const uint column = first + TILE * (task / sharers), share = task % sharers;
        UNROLL for (uint j = 0; j < TILE; j++) b.row[j] = rows + slots[min(column + j, size - 1)];
        cell_sum sums[CELLS] = {0};
        add_to_panel_tile(f, sums, &a, &b, share, plain, sharers, false, false);
        if (WEIGHTED) add_to_panel_tile(f, sums, &a, &b, first_shifted(f, share), full, sharers, true, false);
        if (full < words) add_to_panel_tile(f, sums, &a, &b, words - 1, words, 1, WEIGHTED, true);
#if WIDE || LANES == 1
        UNROLL for (uint cell = 0; cell < CELLS; cell++) {
            const count_t extra = share ? 0 : folded[CONDENSED ? min(column + cell % TILE, size - 1) : 0];
            __global count_t *target = panel + cell / TILE * stride + column + cell % TILE;
            if (sharers > 1) atomic_add((__global uint *)target, (uint)(cell_total(sums[cell]) + extra));
            else *target = cell_total(sums[cell]) + extra;
        }
#else
        const uint4 extra = CONDENSED ? vload4(0, folded + column) : (uint4)folded[0];
        const uint16 totals = cell_totals(sums) + (uint16)(extra, extra, extra, extra);
        vstore4(totals.s0123, 0, panel + column);
        vstore4(totals.s4567, 0, panel + stride + column);
        vstore4(totals.s89ab, 0, panel + 2 * stride + column);
        vstore4(totals.scdef, 0, panel + 3 * stride + column);
#endif
        if (has_kin(s)) part_kin(s, column, sharers);
    }
}
