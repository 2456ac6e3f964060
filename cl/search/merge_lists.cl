// Merge identical transactions that are lists of rising rows, which suits sparse data. Only CPUs do this.
//
//   transactions   2 5 | 9    0 7 |    2 5 | 8 9        Only the rows before the bar are compared. Of the others,
//   kinds          2 5 | 9    weight 2                  a kind keeps those that all of its transactions have.
//                  0 7 |      weight 1
//
// One table of uints has every transaction's Listed, and after those their entries.

#include "common/instructions.h"

#define AT_ONCE 64  // transactions whose slots are fetched together

typedef struct {
    uint start, compared, size;  // its first entry; how many are compared; and how many it has
    uint hash;
    ulong weight;
} Listed;

// Describe a chunk's transactions, from table[first] on. Their entries are in the table already.
CPU_KERNEL describe_lists(uint transactions, const __global uint2 *bounds, uint shift, uint compared_rows, uint first,
                          __global Listed *table)
{
    const __global uint *entries = (const __global uint *)table;
    const uint end = part_start(transactions, TEAM + 1, TEAMS);
    for (uint t = part_start(transactions, TEAM, TEAMS); t < end; t++) {
        const uint2 bound = bounds[t];
        uint hash = 0, compared = 0;
        for (uint at = bound.x; at < bound.y; at++) {
            const uint spread = (entries[at] + 1) * 0x9e3779b1u, is_compared = entries[at] < compared_rows;
            hash += (spread ^ spread >> 15) * 0x85ebca6bu & -is_compared;
            compared += is_compared;
        }
        hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
        table[first + t] = (Listed){bound.x, compared, bound.y - bound.x, hash, 1UL << shift};
    }
}

INLINE bool are_alike(const __global uint *entries, const __global Listed *a, const __global Listed *b)
{
    if (a->hash != b->hash || a->compared != b->compared) return false;
    uint differing = 0;
    for (uint k = 0; k < a->compared; k++) differing |= entries[a->start + k] ^ entries[b->start + k];
    return !differing;
}

// Add a transaction to its kind, which loses the entries that the transaction lacks.
INLINE void add_to_kind(__global uint *entries, __global Listed *kind, const __global Listed *other)
{
    __global uint *own = entries + kind->start;
    const __global uint *others = entries + other->start;
    uint kept = kind->compared;
    for (uint k = kept, j = kept; k < kind->size && j < other->size;) {
        const uint row = own[k], other_row = others[j];
        if (row == other_row) own[kept++] = row;
        k += row <= other_row, j += other_row <= row;
    }
    kind->size = kept;
    kind->weight += other->weight;
}

// The low bits of a hash choose its team, of a power of two, and the high bits its slot. Each team has 2^slot_bits
// slots, which are 0 or the number of a kind from 1, and room for `most` kinds. It counts those in `found`, and gives
// up when there are more.
CPU_KERNEL merge_lists(uint transactions, __global Listed *table, uint slot_bits, __global uint *slots, uint most,
                       __global Listed *kinds, __global uint *found)
{
    __global uint *entries = (__global uint *)table;
    slots += (ulong)TEAM << slot_bits, kinds += (ulong)TEAM * most;
    uint size = 0, own[AT_ONCE];
    for (uint t = 0; t < transactions && size <= most;) {
        uint some = 0;
        for (; t < transactions && some < AT_ONCE; t++) own[some] = t, some += (table[t].hash & (TEAMS - 1)) == TEAM;
#define HOME(k) (table[own[k]].hash >> (32 - slot_bits))
        for (uint k = 0; k < some; k++) fetch_soon(slots + HOME(k)), fetch_soon(entries + table[own[k]].start);
        for (uint k = 0; k < some; k++) fetch_soon(kinds + max(slots[HOME(k)], 1u) - 1);
        for (uint k = 0; k < some; k++) fetch_soon(entries + kinds[max(slots[HOME(k)], 1u) - 1].start);
        for (uint k = 0; k < some && size <= most; k++) {
            const __global Listed *next = table + own[k];
            uint slot = HOME(k);
            while (slots[slot] && !are_alike(entries, kinds + slots[slot] - 1, next))
                slot = (slot + 1) & ((1u << slot_bits) - 1);
            if (slots[slot]) add_to_kind(entries, kinds + slots[slot] - 1, next);
            else if (++size <= most) kinds[size - 1] = *next, slots[slot] = size;
        }
    }
    found[TEAM] = size;
}
