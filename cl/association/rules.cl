// Split itemsets into rules, and keep those that are confident enough.
//
//   itemset   a b c d        A rule is an itemset and a mask: bit i is set when item i is in the consequent.
//   mask      0 1 0 1        Here it is a c -> b d.
//
// The items that filters force to the right are in every mask, and the bits of the free items go through their
// values in counting order. Moving an item to the consequent never raises the confidence, so a mask that fails is
// followed by the next one that does not merely add lower bits to it. So is one that those could not make long enough.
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
#define NOT_LEFT 1  // flags of an item; see oclfim/association/plan.py
#define NOT_RIGHT 2
#define NEEDED 4
#define AHEAD 2  // itemsets between the fetching of their subsets' buckets and their use

typedef struct {
    long shortest, min_antecedent, max_antecedent, min_consequent, max_consequent;
    ulong min_count;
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

// How many ways there are to choose from `least` to `most` of n things, for n < LENGTHS.
INLINE ulong choices(int n, int least, int most)
{
    ulong sum = 0, ways = 1;
    for (int k = 0; k <= min(n, most); k++) {
        sum += k >= least ? ways : 0;
        ways = ways * (n - k) / (k + 1);
    }
    return sum;
}

// Every rule holds `needed` items that are flagged so. Unless `reach` is 0, it is a little above n / (least lift), and
// rules with a clearly lower lift are left out. As lift <= n / (antecedent's count), so are the masks that add to one
// whose antecedent's count passes `reach`.
KERNEL split(uint parts, const __global uint *offsets, const __global uint *items, const __global ulong *hashes,
             const __global count_t *counts, TABLE, const __global uchar *flags, uint any_flags, uint needed,
             const __global Limits *limits_in, float reach, uint quota, __global Cursor *cursors,
             __global ulong *found)
{
    TAKE_TASK(part, parts);
    const Limits limits = *limits_in;
    uint itemset = cursors[part].itemset, mask = cursors[part].mask, tried = 0, listed = 0;
    const uint end = cursors[part].end;
    __global Rule *staged = (__global Rule *)found + (LISTING ? part * quota : 0);
    const bool by_lift = LISTING && reach > 0;

    for (; itemset < end; itemset++, mask = 0) {
        if (GROUP == 1 && itemset + AHEAD < end && !any_flags)
            for (uint i = offsets[itemset + AHEAD]; i < offsets[itemset + AHEAD + 1]; i++)
                fetch_soon(buckets + first_bucket(hashes[itemset + AHEAD] - keys[items[i]], bucket_count));

        const __global uint *own = items + offsets[itemset];
        const int size = offsets[itemset + 1] - offsets[itemset];
        const int least = max(limits.min_consequent, size - limits.max_antecedent);
        const int most = min(limits.max_consequent, size - limits.min_antecedent);
        const count_t count = counts[itemset];
        uint kept_left = 0, forced = 0, needed_held = 0;
        for (int i = 0; any_flags && i < size; i++) {
            kept_left |= flags[own[i]] & NOT_RIGHT ? 1u << i : 0;
            forced |= flags[own[i]] & NOT_LEFT ? 1u << i : 0;
            needed_held += (flags[own[i]] & NEEDED) != 0;
        }
        const int forced_size = ones64(forced);
        if (size < limits.shortest || least > most || (forced & kept_left) || forced_size > most) continue;
        if (needed_held != needed || count < limits.min_count || (by_lift && (float)count > reach)) continue;
        uint spare = forced_size == most ? 0 : ((1u << size) - 1) & ~kept_left & ~forced;  // the free items
        if (!LISTING && limits.numerator == 0) {
            found[part * LENGTHS + size] += choices(ones64(spare), least - forced_size, most - forced_size);
            continue;
        }

        const ulong hash = hashes[itemset];
        const uint before = listed;
        for (mask = mask ? mask : forced ? forced : lowest(spare); mask && tried < quota; tried++) {
            // Where the consequent is the larger side, its many parts would cost more to try than they could rule out.
            while (!SINGLE && 2 * least > size && (int)ones64(mask) < least && (spare & ~mask))
                mask |= lowest(spare & ~mask);
            ulong moved = keys[own[lowest_bit(mask)]];
            for (uint rest = SINGLE ? 0 : mask & (mask - 1); rest; rest &= rest - 1)
                moved += keys[own[lowest_bit(rest)]];
            const int moved_size = SINGLE ? 1 : ones64(mask);
            const count_t antecedent_count = look_up(buckets, bucket_count, hash - moved);
            const bool hopeful = product_reaches(count, limits.denominator, antecedent_count, limits.numerator) &
                                 !(by_lift & ((float)antecedent_count > reach));
            bool passes = hopeful & (moved_size >= least);
            if (LISTING) {
                const count_t consequent_count = look_up(buckets, bucket_count, moved);
                staged[listed] = (Rule){itemset, mask, antecedent_count, consequent_count};
                passes &= !(by_lift & ((float)antecedent_count / (float)count * (float)consequent_count > reach));
            }
            listed += passes;

            if (SINGLE) {
                mask = lowest(spare & -(mask << 1));
            } else {
                const uint chosen = mask & ~forced, lower = spare & (lowest(chosen) - 1);
                const bool grows = hopeful && moved_size < most && moved_size + (int)ones64(lower) >= least;
                const uint next = ((chosen | ~spare) + (grows ? 1 : lowest(chosen))) & spare;
                if (!hopeful && moved_size == forced_size + 1) spare &= ~chosen;  // no mask with this item can pass
                mask = next ? next | forced : 0;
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
                      const __global ulong *hashes, TABLE, const __global Limits *limits, __global ulong *found)
{
    TAKE_TASK(part, parts);
    const ulong numerator = limits->numerator, denominator = limits->denominator;
    const uint stop = first + part_start(end - first, part + 1, parts);
    __global ulong *by_length = found + part * LENGTHS;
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
