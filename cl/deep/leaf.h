// Leaves: count every subset of a child's members, sixteen to a tile, and report the frequent ones.
//
//   subset   ... 6 5 4 | 3 2 1 0     Bit k is set when it holds member k. The low four bits choose the cell of a
//              tile    |  cell       tile, and the others choose the tile, whose members are ANDed into its mask.

#include "deep/search.h"

#ifndef LEAF_STEPS
#define LEAF_STEPS 32  // words of a tile that each work-item may count for one leaf
#endif

INLINE uint leaf_tiles(uint members) { return ceil_div(1u << members, CELLS); }

// Whether a child with these members is finished sooner as a leaf. Only the tally can take a large one's subsets.
INLINE bool is_leaf(SHARED Search *s, uint members, uint path_size, uint optional)
{
    if (CONDENSED || WIDE || members > LARGEST_LEAF) return false;
    if (members <= SMALL_LEAF) return true;
    const bool tallied = path_size - optional + LEAF_ROOM < TALLY_REQUIRED && optional < TALLY_OPTIONAL;
    return tallied && (members <= 6 || leaf_tiles(members) * (ulong)(s->frame->words + 2) <= LEAF_STEPS * GROUP);
}

// The counts of a tile's subsets, in every `step`-th word from `first` on.
INLINE uint16 count_leaf_tile(SHARED Search *s, uint tile, uint first, uint step)
{
    const __global Frame *f = s->frame;
    const __global word *rows = f->rows, *masks = f->mask, *own = rows + s->leaf.slot, *row[4];
    UNROLL for (uint k = 0; k < 4; k++) row[k] = rows + s->leaf.member_slots[k];
    const __global word *fifth = tile & 1 ? rows + s->leaf.member_slots[4] : own;
    const __global word *sixth = tile & 2 ? rows + s->leaf.member_slots[5] : own;
    sum_t sums[CELLS] = {0};
    for (uint w = first, words = f->words; w < words; w += step) {
        word mask = masks[w] & own[w] & fifth[w] & sixth[w];
        for (uint k = 6; LARGEST_LEAF > 6 && k < s->leaf.members; k++)
            mask &= rows[s->leaf.member_slots[k] + w] | (tile >> (k - 4) & 1) - 1UL;
        const word left[TILE] = {mask, mask & row[2][w], mask & row[3][w], mask & row[2][w] & row[3][w]};
        const word right[TILE] = {~(word)0, row[0][w], row[1][w], row[0][w] & row[1][w]};
        UNROLL for (uint cell = 0; cell < CELLS; cell++)
            sums[cell] += shared_ones(left[cell / TILE], right[cell % TILE]);
    }
    return tile_totals(sums) + (first ? 0 : f->folded[0]);
}

// Report up to 64 subsets: bit b of `frequent` is subset first + b, and its count is counts[b].
// Several work-items may call this at once only if the leaf is a large one.
INLINE void report_subsets(SHARED Search *s, uint first, ulong frequent, const uint *counts)
{
    const uint members = s->leaf.members, optional = s->leaf.optional, required = s->leaf.path_size - optional;
    frequent &= (members < 6 ? ~0UL >> (64 - (1u << members)) : ~0UL) & ~(ulong)(first == 0);
    if (!LISTING && required + LEAF_ROOM < TALLY_REQUIRED && optional < TALLY_OPTIONAL) {
        const ulong of_size[7] = {1, 0x0000000100010116UL, 0x0001011601161668UL, 0x0116166816686880UL,
                                  0x1668688068808000UL, 0x6880800080000000UL, 0x8000000000000000UL};
        SHARED uint *cells = s->tally + (required + ones64(first)) * TALLY_OPTIONAL + optional;
        UNROLL for (uint k = GROUP == 1; k <= SMALL_LEAF; k++)
            if (GROUP == 1 || frequent & of_size[k])
                (void)team_add(cells + k * TALLY_OPTIONAL, ones64(frequent & of_size[k]));
        return;
    }
    CHECK(s, first == 0 && LEADER);
    for (; frequent; frequent &= frequent - 1) {
        const uint subset = lowest_bit(frequent);
        const __global uint *shorter = s->path;
        uint size = s->leaf.path_size;
        for (uint rest = subset; rest; rest &= rest - 1, shorter = s->leaf_path)
            add_item(s->leaf_path, shorter, size++, s->frame->items[s->picked[lowest_bit(rest)]] * 2);
        emit(s, s->leaf_path, size, optional, counts[subset]);
    }
}

INLINE ulong frequent_cells(SHARED Search *s, uint16 totals)
{
    return true_lanes(totals >= (uint)s->request.min_count);
}

// Leader: make the child a leaf. A team of one finishes it here, and a larger one in the two steps below.
INLINE void open_leaf(SHARED Search *s, uint child, uint members, uint path_size, uint optional)
{
    const __global Frame *f = s->frame;
    s->leaf.members = members, s->leaf.slot = f->slots[child];
    s->leaf.path_size = path_size, s->leaf.optional = optional;
    UNROLL for (uint k = 0; k < LEAF_ROOM; k++) s->leaf.member_slots[k] = f->slots[s->picked[min(k, members - 1)]];
#if GROUP == 1
    uint counts[64];
    ulong frequent = 0;
    for (uint tile = 0; tile < leaf_tiles(members); tile++) {
        if (tile == 3 && !(frequent >> CELLS & frequent >> 2 * CELLS & 1)) break;  // the fifth or the sixth is too rare
        const uint16 totals = count_leaf_tile(s, tile, 0, 1);
        vstore16(totals, tile, counts);
        frequent |= frequent_cells(s, totals) << CELLS * tile;
        s->work += f->words + 4;
    }
    report_subsets(s, 0, frequent, counts);
    s->leaf.members = 0;
#else
    s->work += leaf_tiles(members) * (f->words + 4) + LEADER_WORK(2);
#endif
}

#if GROUP > 1
// The work-items that share each tile. More than one add their counts up in `leaf_counts`.
INLINE uint sharers_of_leaf_tile(SHARED Search *s)
{
    return clamp(GROUP / leaf_tiles(s->leaf.members), 1u, ceil_div(s->frame->words, 2));
}

INLINE void report_leaf_tile(SHARED Search *s, uint tile, uint16 totals)
{
    uint counts[CELLS];
    vstore16(totals, 0, counts);
    report_subsets(s, CELLS * tile, frequent_cells(s, totals), counts);
}

// Team: count the leaf's tiles, and report those that are not shared.
INLINE void count_leaf(SHARED Search *s)
{
    const uint sharers = sharers_of_leaf_tile(s);
    TEAM_FOR(task, 0, leaf_tiles(s->leaf.members) * sharers) {
        const uint tile = task / sharers;
        const union { uint16 all; uint each[CELLS]; } totals = {count_leaf_tile(s, tile, task % sharers, sharers)};
        if (sharers == 1) report_leaf_tile(s, tile, totals.all);
        else UNROLL for (uint cell = 0; cell < CELLS; cell++)
            (void)team_add(s->leaf_counts + tile * CELLS + cell, totals.each[cell]);
    }
}

// Team: report the tiles that were shared.
INLINE void report_shared_tiles(SHARED Search *s)
{
    TEAM_FOR(tile, 0, sharers_of_leaf_tile(s) > 1 ? leaf_tiles(s->leaf.members) : 0) {
        report_leaf_tile(s, tile, vload16(tile, s->leaf_counts));
        vstore16((uint16)0, tile, s->leaf_counts);
    }
}
#endif
