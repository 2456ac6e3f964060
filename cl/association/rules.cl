// Split itemsets into rules, and keep those that are confident enough.
//
//   itemset   a b c d        A rule is an itemset and a mask: bit i is set when item i is in the consequent.
//   mask      0 1 0 1        Here it is a c -> b d.
//
// Masks are tried in counting order. Moving an item to the consequent never raises the confidence, so a mask
// that fails is followed by the next one that does not merely add lower bits to it.
//
// Each part lists its rules in its own stretch of `found`, or counts them there. After `quota` tries,
// it notes where it has got to in its cursor, and the next launch goes on from there.

#include "association/subsets.h"

#ifndef LISTING
#define LISTING 1  // 0: only count the rules of each length
#endif
#ifndef SINGLE
#define SINGLE 0  // 1 when a consequent is one item; no lookup then waits for the one before
#endif

#define LENGTHS 32  // an itemset whose subsets all fit in a table is shorter than this
#define NOT_LEFT 1  // flags of an item; see oclfim/association/splits.py
#define NOT_RIGHT 2
#define AHEAD 2  // itemsets between the fetching of their subsets' buckets and their use

typedef struct {
    long shortest, min_antecedent, max_antecedent, min_consequent, max_consequent;
    ulong numerator, denominator;  // of the least confidence; neither is above the number of transactions
} Limits;

typedef struct {
    uint itemset, mask, end, listed;  // a mask of 0: this itemset is not begun
} Cursor;

typedef struct {
    uint itemset, mask;
    count_t antecedent_count, consequent_count;
} Rule;

INLINE bool product_reaches(count_t a, ulong b, count_t c, ulong d)
{
#if WIDE
    if (mul_hi(a, b) != mul_hi(c, d)) return mul_hi(a, b) > mul_hi(c, d);
#endif
    return a * b >= c * d;
}

INLINE uint lowest(uint bits) { return bits & -bits; }

KERNEL split(uint parts, const __global uint *offsets, const __global uint *items, const __global ulong *hashes,
             const __global count_t *counts, TABLE, const __global uchar *flags, uint any_flags,
             const __global Limits *limits_in, uint quota, __global Cursor *cursors, __global uint *found)
{
    TAKE_TASK(part, parts);
    const Limits limits = *limits_in;
    uint itemset = cursors[part].itemset, mask = cursors[part].mask, tried = 0, listed = 0;
    const uint end = cursors[part].end;
    __global Rule *staged = (__global Rule *)found + (LISTING ? part * quota : 0);

    for (; itemset < end; itemset++) {
        if (GROUP == 1 && itemset + AHEAD < end)
            for (uint i = offsets[itemset + AHEAD]; i < offsets[itemset + AHEAD + 1]; i++)
                fetch_soon(buckets + first_bucket(hashes[itemset + AHEAD] - keys[items[i]], bucket_count));

        const __global uint *own = items + offsets[itemset];
        const int size = offsets[itemset + 1] - offsets[itemset];
        const int least = max(limits.min_consequent, size - limits.max_antecedent);
        const int most = min(limits.max_consequent, size - limits.min_antecedent);
        uint movable = (1u << size) - 1, forced = 0;
        for (int i = 0; any_flags && i < size; i++) {
            movable &= flags[own[i]] & NOT_RIGHT ? ~(1u << i) : ~0u;
            forced |= flags[own[i]] & NOT_LEFT ? 1u << i : 0;
        }
        if (size < limits.shortest || least > most || (forced & ~movable) || (int)ones64(forced) > most) continue;

        const ulong hash = hashes[itemset];
        const count_t count = counts[itemset];
        const uint before = listed;
        for (mask = mask ? mask : lowest(movable); mask && tried < quota; tried++) {
            ulong moved = keys[own[lowest_bit(mask)]];
            for (uint rest = SINGLE ? 0 : mask & (mask - 1); rest; rest &= rest - 1)
                moved += keys[own[lowest_bit(rest)]];
            const int moved_size = SINGLE ? 1 : ones64(mask);
            const count_t antecedent_count = look_up(buckets, bucket_count, hash - moved);
            const bool confident = product_reaches(count, limits.denominator, antecedent_count, limits.numerator);
            if (LISTING)
                staged[listed] = (Rule){itemset, mask, antecedent_count, look_up(buckets, bucket_count, moved)};
            listed += confident & (moved_size >= least) & !(forced & ~mask);

            if (SINGLE) {
                mask = lowest(movable & -(mask << 1));
            } else {
                const uint hopeless = !confident && moved_size == 1 ? mask : 0;
                mask = ((mask | ~movable) + (confident && moved_size < most ? 1 : lowest(mask))) & movable;
                movable &= ~hopeless;
            }
        }
        if (!LISTING) found[part * LENGTHS + size] += listed - before;
        if (mask) break;
    }
    cursors[part] = (Cursor){itemset, mask, end, listed};
}

// Count the rules that have one item on the right, a family at a time, for each length of itemset.
//
// An optional item follows from the rest with confidence 1. For a required one, the members differ only in the
// antecedent's count, which lies between those for the smallest member and the largest. Mostly these two settle it.
KERNEL count_families(uint parts, uint first, uint end, FAMILIES, const __global long *member_starts,
                      const __global ulong *hashes, TABLE, const __global Limits *limits, __global uint *found)
{
    TAKE_TASK(part, parts);
    const ulong numerator = limits->numerator, denominator = limits->denominator;
    const uint stop = first + part_start(end - first, part + 1, parts);
    __global uint *by_length = found + part * LENGTHS;
    const long base = member_starts[first];

    for (uint f = first + part_start(end - first, part, parts); f < stop; f++) {
        if (GROUP == 1 && f + AHEAD < stop) {
            const ulong smallest = hashes[member_starts[f + AHEAD] - base];
            for (long i = offsets[f + AHEAD]; i < offsets[f + AHEAD + 1]; i++)
                fetch_soon(buckets + first_bucket(items[i] % 2 ? 0 : smallest - keys[items[i] / 2], bucket_count));
        }
        const __global uint *own = items + offsets[f];
        const __global ulong *members = hashes + (member_starts[f] - base);
        const uint size = offsets[f + 1] - offsets[f], last = member_starts[f + 1] - member_starts[f] - 1;
        const uint optional = ones64(last), required = size - optional;
        uint movable = 0, certain = 0;
        for (uint i = 0; i < size; i++) movable |= ~own[i] % 2 << i;

#define CONFIDENT(member) \
    product_reaches(counts[f], denominator, look_up(buckets, bucket_count, members[member] - key), numerator)
        for (; movable; movable &= movable - 1) {
            const ulong key = keys[own[lowest_bit(movable)] / 2];
            const bool smallest_passes = required > 1 && CONFIDENT(0);
            certain += smallest_passes;
            if (last && !smallest_passes && CONFIDENT(last))
                for (uint member = 1; member <= last; member++)
                    by_length[required + ones64(member)] += CONFIDENT(member);
        }
        for (uint chosen = 0, ways = 1; chosen <= optional; chosen++) {
            by_length[required + chosen] += ways * (certain + chosen);
            ways = ways * (optional - chosen) / (chosen + 1);
        }
    }
}

// Put the parts' rules end to end, a column per field. Those of a part start at starts[part].
KERNEL gather_rules(uint parts, uint quota, const __global Rule *staged, const __global long *starts,
                    __global uint *itemsets, __global uint *masks, __global count_t *antecedent_counts,
                    __global count_t *consequent_counts)
{
    TAKE_TASK(part, parts);
    const __global Rule *rule = staged + part * quota;
    for (long at = starts[part], end = starts[part + 1]; at < end; at++, rule++) {
        itemsets[at] = rule->itemset;
        masks[at] = rule->mask;
        antecedent_counts[at] = rule->antecedent_count;
        consequent_counts[at] = rule->consequent_count;
    }
}
