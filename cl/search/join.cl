// Make a level's candidates: join each itemset with earlier ones of its class, and prune by their other subsets.
//
//   itemsets   0  P a      joins of 3    with 0 1 2      `mark_joins` sets a bit for each join whose subsets may
//              1  P b      marks              1 0 1      all be in the level, and counts each team's. The host
//              2  P c      pairs    (3, 0) (3, 2)        adds those up, and `list_joins` writes the pairs.
//              3  P d
//
// The level's itemsets are looked up in a Bloom filter. An itemset's hash is the sum of its rows' keys, so that of
// a subset is a subtraction away.

#include "common/team.h"

// An itemset that has joins. They take one word of marks for each 32, from `first_word` on.
typedef struct {
    uint itemset, class_start, joins, first_word;
} Left;

// The high half chooses a word of the filter, and the low half three of its bits.
INLINE uint filter_place(ulong hash, uint filter_words) { return (hash >> 32) * filter_words >> 32; }
INLINE uint filter_bits(ulong hash) { return 1u << hash % 32 | 1u << hash / 32 % 32 | 1u << hash / 1024 % 32; }

INLINE bool may_hold(const __global uint *filter, uint filter_words, ulong hash)
{
    return !(filter_bits(hash) & ~filter[filter_place(hash, filter_words)]);
}

INLINE ulong hash_of(const __global uint *rows, uint length, const __global ulong *keys)
{
    ulong hash = 0;
    for (uint k = 0; k < length; k++) hash += keys[rows[k]];
    return hash;
}

KERNEL fill_filter(uint tasks, const __global uint *itemsets, uint length, const __global ulong *keys,
                   uint filter_words, __global uint *filter)
{
    TAKE_TASK(itemset, tasks);
    const ulong hash = hash_of(itemsets + itemset * length, length, keys);
    atomic_or(filter + filter_place(hash, filter_words), filter_bits(hash));
}

// `lefts` ends with an extra one, whose first word is the end of all.
#define WORDS_OF_MARKS const __global Left *lefts, uint left_count, uint team_words

// The words x <= w < y that are this work-item's.
INLINE uint2 own_words(WORDS_OF_MARKS, uint team)
{
    const uint first = team * team_words, size = min(team_words, lefts[left_count].first_word - first);
    return first + (uint2)(part_start(size, WORK_ITEM, GROUP), part_start(size, WORK_ITEM + 1, GROUP));
}

INLINE const __global Left *owner_of(const __global Left *lefts, uint left_count, uint word)
{
    for (; left_count > 1; left_count -= left_count / 2)
        lefts += lefts[left_count / 2].first_word <= word ? left_count / 2 : 0;
    return lefts;
}

// The subsets without either of the last two rows are the itemsets that were joined, and need no test.
KERNEL mark_joins(WORDS_OF_MARKS, const __global uint *itemsets, uint length, const __global ulong *keys,
                  const __global uint *filter, uint filter_words, __global uint *marks, __global uint *team_totals)
{
    SHARED uint room[SCAN_ROOM];
    const uint2 words = own_words(lefts, left_count, team_words, TEAM);
    const __global Left *left = owner_of(lefts, left_count, words.x);
    uint marked = 0, total;
    for (uint w = words.x; w < words.y; w++) {
        left += left[1].first_word <= w;
        const uint done = 32 * (w - left->first_word), joins = min(32u, left->joins - done);
        const __global uint *rows = itemsets + left->itemset * length;
        const __global uint *lasts = itemsets + (left->class_start + done + 1) * length - 1;
        const ulong hash = hash_of(rows, length, keys);
        uint alive = NONE >> (32 - joins);
        for (uint k = 0; k + 1 < length && filter_words && alive; k++) {
            const ulong without = hash - keys[rows[k]];
            uint found = 0;
            for (uint j = 0; j < joins; j++)
                found |= (uint)may_hold(filter, filter_words, without + keys[lasts[j * length]]) << j;
            alive &= found;
        }
        marks[w] = alive;
        marked += popcount(alive);
    }
    team_sum_before(marked, room, &total);
    if (LEADER) team_totals[TEAM] = total;
}

// The marked joins of the teams from first_team on, with their itemsets numbered from first_itemset.
KERNEL list_joins(WORDS_OF_MARKS, const __global uint *marks, uint first_team, const __global uint *team_starts,
                  uint first_itemset, __global uint2 *pairs)
{
    SHARED uint room[SCAN_ROOM];
    const uint2 words = own_words(lefts, left_count, team_words, first_team + TEAM);
    const __global Left *left = owner_of(lefts, left_count, words.x);
    uint marked = 0, total;
    for (uint w = words.x; w < words.y && GROUP > 1; w++) marked += popcount(marks[w]);
    pairs += team_starts[TEAM] + team_sum_before(marked, room, &total);
    for (uint w = words.x; w < words.y; w++) {
        left += left[1].first_word <= w;
        const uint last_right = left->class_start + 32 * (w - left->first_word) + 31;
        for (uint bits = marks[w]; bits; bits &= bits - 1)
            *pairs++ = (uint2)(left->itemset, last_right - clz(bits & -bits)) - first_itemset;
    }
}

// Write out the chosen candidates, each as its left itemset and the last row of its right one.
KERNEL spell_candidates(uint tasks, const __global uint *chosen, const __global uint2 *pairs,
                        const __global uint *itemsets, uint length, __global uint *longer)
{
    TAKE_TASK(task, tasks);
    const uint2 pair = pairs[chosen[task]];
    longer += task * (length + 1);
    for (uint k = 0; k < length; k++) longer[k] = itemsets[pair.x * length + k];
    longer[length] = itemsets[(pair.y + 1) * length - 1];
}
