// Find which of many sets each basket holds: to list them, or to suggest items by the rules whose antecedents they are.
//
// Each set is filed under its two rarest items, so a basket meets only the sets that are filed under a pair of its
// own items:
//
//   partner:  second items of the pairs of item 0 | those of item 1 | ...
//   filed:    sets of the first pair, by rising number | sets of the next | ...
//
// The sets' other items, their signatures and the consequents lie in the order of `filed`. A signature has bit (item mod 64)
// set for each item of the set, and rules most out.

#include "common/team.h"

#define LISTS(name) const __global long *name##_offsets, const __global uint *name##_items
#define FILING LISTS(set), LISTS(partner), LISTS(filed), const __global ulong *signatures

// A basket's items rise.
INLINE bool holds(const __global uint *basket, uint size, uint item)
{
    uint first = 0;
    for (; size > 1; size -= size / 2) first += basket[first + size / 2 - 1] < item ? size / 2 : 0;
    return basket[first] == item;
}

INLINE bool holds_all(const __global uint *basket, uint size, const __global uint *items, long first, long end)
{
    while (first < end && holds(basket, size, items[first])) first++;
    return first == end;
}

// The bits that no signature of a set in the basket has.
INLINE ulong lacking_bits(const __global uint *basket, uint size)
{
    ulong lacking = ULONG_MAX;
    for (uint i = 0; i < size; i++) lacking &= ~(1UL << basket[i] % 64);
    return lacking;
}

#define FOR_EACH_HELD_PAIR(pair)                                                                          \
    for (uint i = 0; i < size; i++)                                                                       \
        for (long pair = partner_offsets[basket[i]], end = partner_offsets[basket[i] + 1]; pair < end; pair++) \
            if (!(lacking >> partner_items[pair] % 64 & 1) && holds(basket, size, partner_items[pair]))

// `best` holds k suggestions in rising order: a rule in the high half and an item in the low half, or all ones.
INLINE void suggest(__global ulong *best, uint k, uint rule, uint item)
{
    const ulong suggestion = (ulong)rule << 32 | item;
    uint place = 0;
    while (place < k - 1 && (uint)best[place] != item) place++;
    if (best[place] <= suggestion) return;
    for (; place && best[place - 1] > suggestion; place--) best[place] = best[place - 1];
    best[place] = suggestion;
}

// Rules are numbered from the best.
KERNEL recommend(uint tasks, uint first, LISTS(basket), FILING, LISTS(consequent), uint k, __global ulong *suggestions)
{
    TAKE_TASK(task, tasks);
    const __global uint *basket = basket_items + basket_offsets[first + task];
    const uint size = basket_offsets[first + task + 1] - basket_offsets[first + task];
    const ulong lacking = lacking_bits(basket, size);
    __global ulong *best = suggestions + (ulong)task * k;
    for (uint place = 0; place < k; place++) best[place] = ULONG_MAX;
    FOR_EACH_HELD_PAIR(pair) {
        for (long at = filed_offsets[pair], stop = filed_offsets[pair + 1]; at < stop; at++) {
            const uint rule = filed_items[at];
            if (rule > best[k - 1] >> 32) break;
            if (signatures[at] & lacking) continue;
            long wanted = consequent_offsets[at];
            const long last = consequent_offsets[at + 1];
            while (wanted < last && holds(basket, size, consequent_items[wanted])) wanted++;
            if (wanted == last || !holds_all(basket, size, set_items, set_offsets[at], set_offsets[at + 1])) continue;
            for (; wanted < last; wanted++)
                if (!holds(basket, size, consequent_items[wanted])) suggest(best, k, rule, consequent_items[wanted]);
        }
    }
}

// Without `listing`, write how many sets each basket holds to `found`. With it, list those of basket b from
// found[starts[b] - starts[first]] on, in no particular order.
KERNEL match(uint tasks, uint first, LISTS(basket), FILING, uint listing, const __global long *starts,
             __global uint *found)
{
    TAKE_TASK(task, tasks);
    const __global uint *basket = basket_items + basket_offsets[first + task];
    const uint size = basket_offsets[first + task + 1] - basket_offsets[first + task];
    const ulong lacking = lacking_bits(basket, size);
    __global uint *own = found + (listing ? starts[first + task] - starts[first] : task);
    uint held = 0;
    FOR_EACH_HELD_PAIR(pair) {
        for (long at = filed_offsets[pair], stop = filed_offsets[pair + 1]; at < stop; at++) {
            if (signatures[at] & lacking) continue;
            if (!holds_all(basket, size, set_items, set_offsets[at], set_offsets[at + 1])) continue;
            if (listing) own[held] = filed_items[at];
            held++;
        }
    }
    if (!listing) *own = held;
}
