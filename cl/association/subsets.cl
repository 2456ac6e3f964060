// Expand families into plain itemsets, and fill and ask the table of subsets.h.

#include "association/subsets.h"

// How many optional items each family has.
KERNEL count_optional(uint parts, uint families, FAMILIES, __global uchar *optional)
{
    TAKE_TASK(part, parts);
    for (uint f = part_start(families, part, parts); f < part_start(families, part + 1, parts); f++) {
        uint sum = 0;
        for (long i = offsets[f]; i < offsets[f + 1]; i++) sum += items[i] % 2;
        optional[f] = sum;
    }
}

// The hash and the count of each member of the families first <= f < end. Those of f start at member_starts[f].
// Member m holds the j-th optional item when bit j of m is set.
KERNEL hash_members(uint parts, uint first, uint end, FAMILIES, const __global long *member_starts,
                    const __global ulong *keys, __global ulong *hashes, __global count_t *member_counts)
{
    TAKE_TASK(part, parts);
    const uint stop = first + part_start(end - first, part + 1, parts);
    for (uint f = first + part_start(end - first, part, parts); f < stop; f++) {
        const uint start = member_starts[f] - member_starts[first];
        __global ulong *own = hashes + start;
        ulong required = 0, optional_keys[9];
        uint optional = 0;
        for (long i = offsets[f]; i < offsets[f + 1]; i++) {
            const ulong key = keys[items[i] / 2];
            required += items[i] % 2 ? 0 : key;
            optional_keys[optional] = key;
            optional += items[i] % 2;
        }
        own[0] = required;
        for (uint j = 0; j < optional; j++)
            for (uint m = 0; m < 1u << j; m++) own[(1u << j) + m] = own[m] + optional_keys[j];
        for (uint m = 0; m < 1u << optional; m++) member_counts[start + m] = counts[f];
    }
}

// The items of the same members. Those of family f start at item_starts[f]. A family has at most 32 items.
KERNEL list_members(uint parts, uint first, uint end, FAMILIES, const __global long *member_starts,
                    const __global long *item_starts, __global uint *member_offsets, __global uint *member_items)
{
    TAKE_TASK(part, parts);
    if (part == 0) member_offsets[0] = 0;
    const uint stop = first + part_start(end - first, part + 1, parts);
    for (uint f = first + part_start(end - first, part, parts); f < stop; f++) {
        const __global uint *own = items + offsets[f];
        const uint size = offsets[f + 1] - offsets[f];
        uint optional = 0, chosen = 0;
        for (uint i = 0; i < size; i++) optional |= own[i] % 2 << i;
        const uint required = (uint)((1UL << size) - 1) & ~optional;
        uint member = member_starts[f] - member_starts[first], at = item_starts[f] - item_starts[first];
        do {
            for (uint held = required | chosen; held; held &= held - 1) member_items[at++] = own[lowest_bit(held)] / 2;
            member_offsets[++member] = at;
            chosen = (chosen - optional) & optional;
        } while (chosen);
    }
}

#define AHEAD 16  // itemsets between the fetching of a bucket and its use

KERNEL insert_members(uint parts, uint members, const __global ulong *hashes, const __global count_t *counts, TABLE,
                      __global uint *clashed)
{
    TAKE_TASK(part, parts);
    const uint end = part_start(members, part + 1, parts);
    for (uint m = part_start(members, part, parts); m < end; m++) {
        if (m + AHEAD < end) fetch_soon(buckets + first_bucket(hashes[m + AHEAD], bucket_count));
        if (!insert(buckets, bucket_count, hashes[m], counts[m])) atomic_or(clashed, 1);
    }
}

// The counts of a table of itemsets, a row each.
KERNEL look_up_rows(uint parts, uint rows, uint length, const __global uint *table, TABLE, __global long *counts)
{
    TAKE_TASK(part, parts);
    for (uint row = part_start(rows, part, parts); row < part_start(rows, part + 1, parts); row++) {
        ulong hash = 0;
        for (uint i = 0; i < length; i++) hash += keys[table[row * length + i]];
        counts[row] = look_up(buckets, bucket_count, hash);
    }
}
