// Leaves: count every subset of a child's members, sixteen to a tile, and report the frequent ones.
//
//   subset   ... 6 5 4 | 3 2 1 0     Bit k is set when it holds member k. The low four bits choose the cell of a
//              tile    |  cell       tile, and the others choose the tile, whose members are ANDed into its mask.

#include "deep/witness.h"

#ifndef LEAF_STEPS
#define LEAF_STEPS 32  // words of a tile that each work-item may count for one leaf
#endif

INLINE uint leaf_tiles(uint members) { return ceil_div(1u << members, CELLS); }

// Whether a child with these members is finished sooner as a leaf. Only the tally can take a large one's subsets.
INLINE bool is_leaf(SHARED Search *s, uint members, uint path_size, uint optional)
{
    if (!HAS_LEAVES || members > LARGEST_LEAF || has_kin(s)) return false;
    if (members <= SMALL_LEAF) return true;
    const bool tallied = path_size - optional + LEAF_ROOM < TALLY_REQUIRED && optional < TALLY_OPTIONAL;
    return tallied && (members <= 6 || leaf_tiles(members) * (ulong)(s->frame->words + 2) <= LEAF_STEPS * GROUP);
}

// Bit b is set when subset b lacks member k.
INLINE ulong subsets_lacking(uint k) { return ~0UL / ((1UL << (1u << k)) + 1); }

// Count some of 64 subsets, each added to an itemset of so many items. They have from `least` to `most` members.
INLINE void tally_subsets(SHARED Search *s, uint required, uint optional, ulong subsets, uint least, uint most)
{
    const ulong of_size[7] = {1, 0x0000000100010116UL, 0x0001011601161668UL, 0x0116166816686880UL,
                              0x1668688068808000UL, 0x6880800080000000UL, 0x8000000000000000UL};
    SHARED uint *cells = s->tally + required * TALLY_OPTIONAL + optional;
    UNROLL for (uint k = least; k <= most; k++)
        if (GROUP == 1 || subsets & of_size[k])
            (void)team_add(cells + k * TALLY_OPTIONAL, ones64(subsets & of_size[k]));
}

// The column of a leaf's member. For all itemsets the commonest comes first, which makes for the largest families.
INLINE uint leaf_column(SHARED Search *s, uint k)
{
    k = min(k, s->leaf.members - 1);
    return s->picked[TARGET == ALL ? s->leaf.members - 1 - k : s->leaf.guards + k];
}

#if HAS_LEAVES && GROUP == 1
// Bit b of same[k] is set when subset b lacks member k, and has the same count with it.
INLINE void find_same_counts(const tile_counts *tiles, uint counted, ulong *same)
{
    UNROLL for (uint k = 0; k < 6; k++) same[k] = 0;
    for (uint tile = 0; tile < counted; tile++) {
        const tile_counts own = tiles[tile];
        const tile_counts with[4] = {own.s1133557799bbddff, own.s23236767ababefef, own.s45674567cdefcdef,
                                     own.s89abcdef89abcdef};
        UNROLL for (uint k = 0; k < 4; k++) same[k] |= (ulong)true_counts(own == with[k]) << CELLS * tile;
        if (tile & 1) same[4] |= (ulong)true_counts(own == tiles[tile - 1]) << CELLS * (tile - 1);
        if (tile & 2) same[5] |= (ulong)true_counts(own == tiles[tile - 2]) << CELLS * (tile - 2);
    }
    UNROLL for (uint k = 0; k < 6; k++) same[k] &= subsets_lacking(k);
}
#endif

// Leader: report some of the subsets of up to six members, which are these columns of the frame, each added to `path`.
// A CPU joins them into families: a member is optional where it leaves the count of the higher members as it is.
INLINE void list_subsets(SHARED Search *s, const __global uint *path, uint path_size, uint optional,
                         const uint *columns, uint members, ulong subsets, const count_t *counts)
{
    ulong is_optional[6] = {0};  // a bit for each subset
#if TARGET == ALL && LISTING && GROUP == 1 && HAS_LEAVES
    const bool fits = path_size - optional >= s->request.shortest && path_size + members <= s->request.longest;
    ulong same[6];
    find_same_counts((const tile_counts *)counts, leaf_tiles(members), same);
    UNROLL for (uint k = 0; k < 6; k++) {
        const ulong run = ~0UL >> (64 - (2u << k));  // the subsets that agree in the members above k
        if (fits && k < members && optional + k < MAX_OPTIONAL) is_optional[k] = (same[k] & subsets & ~0UL / run) * run;
    }
    UNROLL for (uint k = 0; k < 6; k++) subsets &= ~is_optional[k] | subsets_lacking(k);
#endif
    for (; subsets; subsets &= subsets - 1) {
        const uint subset = lowest_bit(subsets);
        const __global uint *itemset = path;
        uint size = path_size, free = 0;
        UNROLL for (uint k = 0; k < 6; k++) free |= (is_optional[k] >> subset & 1) << k;
        for (uint rest = subset | free; rest; rest &= rest - 1, itemset = s->leaf_path) {
            const uint k = lowest_bit(rest);
            add_item(s->leaf_path, itemset, size++, s->frame->items[columns[k]] * 2 + (free >> k & 1));
        }
        emit(s, itemset, size, optional + ones64(free), counts[subset]);
    }
}

#if TILES_ARE_VECTORS
INLINE ulong frequent_cells(SHARED Search *s, tile_counts totals) { return true_counts(totals >= s->min_count); }
#endif

#if HAS_LEAVES
// Add every `step`-th of the words first <= w < end to the sums of a tile's subsets.
INLINE void add_to_leaf_tile(SHARED Search *s, cell_sum *sums, uint tile, uint first, uint end, uint step, bool shifted,
                             bool halved)
{
    const __global Frame *f = s->frame;
    const __global word *rows = f->rows, *masks = f->mask, *own = rows + s->leaf.slot, *row[4];
    UNROLL for (uint k = 0; k < 4; k++) row[k] = rows + s->leaf.member_slots[k];
    const __global word *fifth = tile & 1 ? rows + s->leaf.member_slots[4] : own;
    const __global word *sixth = tile & 2 ? rows + s->leaf.member_slots[5] : own;
    for (uint w = first; w < end; w += step) {
        const word shifts = shifted ? f->shifts[w] : 0;
        word mask = masks[w] & own[w] & fifth[w] & sixth[w];
        for (uint k = 6; LARGEST_LEAF > 6 && k < s->leaf.members; k++)
            mask &= rows[s->leaf.member_slots[k] + w] | (tile >> (k - 4) & 1) - 1UL;
        const word left[TILE] = {mask, mask & row[2][w], mask & row[3][w], mask & row[2][w] & row[3][w]};
        const word right[TILE] = {~(word)0, row[0][w], row[1][w], row[0][w] & row[1][w]};
        UNROLL for (uint cell = 0; cell < CELLS; cell++)
            sums[cell] += shared_weight(left[cell / TILE], right[cell % TILE], shifted, shifts, halved);
    }
}

// The counts of a tile's subsets, in every `step`-th word from `first` on.
INLINE tile_counts count_leaf_tile(SHARED Search *s, uint tile, uint first, uint step)
{
    const __global Frame *f = s->frame;
    cell_sum sums[CELLS] = {0};
    add_to_leaf_tile(s, sums, tile, first, end_of_plain(f), step, false, false);
    if (WEIGHTED) add_to_leaf_tile(s, sums, tile, first_shifted(f, first), end_of_full(f), step, true, false);
    if (end_of_full(f) < f->words) add_to_leaf_tile(s, sums, tile, f->words - 1, f->words, 1, WEIGHTED, true);
    return cell_totals(sums) + (first ? 0 : folded_with(f, f->guards));
}

// Those of 64 subsets, from `first` on, that hold some of the leaf's members and nothing else.
INLINE ulong real_subsets(SHARED Search *s, uint first)
{
    return (s->leaf.members < 6 ? ~0UL >> (64 - (1u << s->leaf.members)) : ~0UL) & ~(ulong)(first == 0);
}

// Report up to 64 subsets: bit b of `frequent` is subset first + b, and its count is counts[b].
// Several work-items may call this at once only if the leaf is a large one.
INLINE void report_subsets(SHARED Search *s, uint first, ulong frequent, const count_t *counts)
{
    const uint optional = s->leaf.optional, required = s->leaf.path_size - optional;
    frequent &= real_subsets(s, first);
    if (!LISTING && required + LEAF_ROOM < TALLY_REQUIRED && optional < TALLY_OPTIONAL) {
        tally_subsets(s, required + ones64(first), optional, frequent, GROUP == 1, SMALL_LEAF);
        return;
    }
    CHECK(s, first == 0 && LEADER);
    uint columns[SMALL_LEAF];
    UNROLL for (uint k = 0; k < SMALL_LEAF; k++) columns[k] = leaf_column(s, k);
    list_subsets(s, s->path, s->leaf.path_size, optional, columns, s->leaf.members, frequent, counts);
}

#if GROUP == 1
// Where a member adds nothing to a subset's count, the subset without it is not closed, and the one with it is no
// generator. The empty subset is left out, as squeezing may have dropped transactions that only it counts.
INLINE ulong ruled_out_by_members(SHARED Search *s, const tile_counts *tiles, uint counted)
{
    ulong same[6], ruled_out = 0;
    find_same_counts(tiles, counted, same);
    UNROLL for (uint k = 0; k < SMALL_LEAF; k++)
        if (k < s->leaf.members) ruled_out |= (same[k] & ~1UL) << (TARGET == CLOSED ? 0 : 1u << k);
    return ruled_out;
}

INLINE void finish_leaf(SHARED Search *s)
{
    union { tile_counts tiles[4]; count_t each[4 * CELLS]; } counts;
    ulong wanted = 0;
    uint tile = 0;
    for (; tile < leaf_tiles(s->leaf.members); tile++) {
        counts.tiles[tile] = 0;
        if (tile == 3 && !(wanted >> CELLS & wanted >> 2 * CELLS & 1)) break;  // the fifth or the sixth is too rare
        wanted |= frequent_cells(s, counts.tiles[tile] = count_leaf_tile(s, tile, 0, 1)) << CELLS * tile;
        s->work += s->frame->words + 4;
    }
    if (TARGET != ALL)
        wanted = with_witnesses(s, wanted & real_subsets(s, 0) & ~ruled_out_by_members(s, counts.tiles, tile));
    report_subsets(s, 0, wanted, counts.each);
    s->leaf.members = 0;
}
#endif
#endif

// Leader: make the child a leaf. A team of one finishes it here, and a larger one in the two steps below.
INLINE void open_leaf(SHARED Search *s, uint child, uint guards, uint members, uint path_size, uint optional)
{
    const __global Frame *f = s->frame;
    s->leaf.guards = guards, s->leaf.members = members, s->leaf.slot = f->slots[child];
    s->leaf.path_size = path_size, s->leaf.optional = optional;
    UNROLL for (uint k = 0; k < LEAF_ROOM; k++) s->leaf.member_slots[k] = f->slots[leaf_column(s, k)];
#if HAS_LEAVES && GROUP == 1
    finish_leaf(s);
#else
    s->work += leaf_tiles(members) * (f->words + 4) + LEADER_WORK(2);
#endif
}

#if HAS_LEAVES && GROUP > 1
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
