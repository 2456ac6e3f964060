// Find which of many sets each basket holds: to list them, or to suggest items by the rules that they stand for.
//
// Each set is filed under its two rarest items, so a basket meets only the sets that are filed under a pair of its
// own items:
//
//   partner:  second items of the pairs of item 0 | those of item 1 | ...
//   filed:    sets of the first pair, by rising number | sets of the next | ...
//
// The sets' other items, their signatures and the consequents lie in the order of `filed`. A signature has bit
// (item mod 64) set for each item of the set, and rules most out.

#include "common/team.h"

#define LISTS(name) const __global long *name##_offsets, const __global uint *name##_items
#define FILING LISTS(set), LISTS(partner), LISTS(filed), const __global ulong *signatures

#define SIEVE_WORDS (GROUP == 1 ? 128 : 1)  // a GPU would keep a longer private array in slow memory

typedef struct {
    const __global uint *items;  // rising
    uint size;
    ulong lacking;  // the bits that no signature of a set in the basket has
    uint sieve[SIEVE_WORDS];  // has the bit (item mod its length) of each item, and spares most searches
} Basket;

INLINE void load_basket(Basket *basket, LISTS(basket), uint number)
{
    basket->items = basket_items + basket_offsets[number];
    basket->size = basket_offsets[number + 1] - basket_offsets[number];
    basket->lacking = ULONG_MAX;
    for (uint at = 0; at < SIEVE_WORDS; at++) basket->sieve[at] = 0;
    for (uint i = 0; i < basket->size; i++) {
        const uint item = basket->items[i];
        basket->lacking &= ~(1UL << item % 64);
        basket->sieve[item / 32 % SIEVE_WORDS] |= 1u << item % 32;
    }
}

INLINE bool holds(const Basket *basket, uint item)
{
    if (!(basket->sieve[item / 32 % SIEVE_WORDS] >> item % 32 & 1)) return false;
    uint first = 0;
    for (uint size = basket->size; size > 1; size -= size / 2)
        first += basket->items[first + size / 2 - 1] < item ? size / 2 : 0;
    return basket->items[first] == item;
}

INLINE bool holds_all(const Basket *basket, const __global uint *items, long first, long end)
{
    while (first < end && holds(basket, items[first])) first++;
    return first == end;
}

#define FOR_EACH_HELD_PAIR(pair)                                                                      \
    for (uint i = 0; i < basket.size; i++)                                                            \
        for (long pair = partner_offsets[basket.items[i]], end = partner_offsets[basket.items[i] + 1]; \
             pair < end; pair++)                                                                      \
            if (holds(&basket, partner_items[pair]))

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

// The sets are the antecedents of rules, which are numbered from the best.
KERNEL recommend(uint tasks, uint first, LISTS(basket), FILING, LISTS(consequent), uint k, __global ulong *suggestions)
{
    TAKE_TASK(task, tasks);
    Basket basket;
    load_basket(&basket, basket_offsets, basket_items, first + task);
    __global ulong *best = suggestions + (ulong)task * k;
    for (uint place = 0; place < k; place++) best[place] = ULONG_MAX;
    FOR_EACH_HELD_PAIR(pair) {
        for (long at = filed_offsets[pair], stop = filed_offsets[pair + 1]; at < stop; at++) {
            const uint rule = filed_items[at];
            if (rule > best[k - 1] >> 32) break;
            if (signatures[at] & basket.lacking) continue;
            if (!holds_all(&basket, set_items, set_offsets[at], set_offsets[at + 1])) continue;
            for (long wanted = consequent_offsets[at]; wanted < consequent_offsets[at + 1]; wanted++)
                if (!holds(&basket, consequent_items[wanted])) suggest(best, k, rule, consequent_items[wanted]);
        }
    }
}

// Without `listing`, write how many sets each basket holds to `found`. With it, list those of basket b from
// found[starts[b] - starts[first]] on, in no particular order.
KERNEL match(uint tasks, uint first, LISTS(basket), FILING, uint listing, const __global long *starts,
             __global uint *found)
{
    TAKE_TASK(task, tasks);
    Basket basket;
    load_basket(&basket, basket_offsets, basket_items, first + task);
    __global uint *own = found + (listing ? starts[first + task] - starts[first] : task);
    uint held = 0;
    FOR_EACH_HELD_PAIR(pair) {
        for (long at = filed_offsets[pair], stop = filed_offsets[pair + 1]; at < stop; at++) {
            if (signatures[at] & basket.lacking) continue;
            if (!holds_all(&basket, set_items, set_offsets[at], set_offsets[at + 1])) continue;
            if (listing) own[held] = filed_items[at];
            held++;
        }
    }
    if (!listing) *own = held;
}
