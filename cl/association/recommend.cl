// For each basket, the items that the best rules suggest.
//
// Rules are numbered from the best. Each is filed under the two rarest items of its antecedent, so a basket meets
// only the rules that are filed under a pair of its own items:
//
//   partner:  second items of the pairs of item 0 | those of item 1 | ...
//   filed:    rules of the first pair, best first | rules of the next | ...
//
// Antecedents, consequents and signatures lie in the order of `filed`. A signature has bit (item mod 64) set for
// each item of the antecedent, and rules most out.

#include "common/team.h"

#define LISTS(name) const __global long *name##_offsets, const __global uint *name##_items

// A basket's items rise.
INLINE bool holds(const __global uint *basket, uint size, uint item)
{
    uint first = 0;
    for (; size > 1; size -= size / 2) first += basket[first + size / 2 - 1] < item ? size / 2 : 0;
    return basket[first] == item;
}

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

KERNEL recommend(uint tasks, uint first, LISTS(basket), LISTS(antecedent), LISTS(consequent), LISTS(partner),
                 LISTS(filed), const __global ulong *signatures, uint k, __global ulong *suggestions)
{
    TAKE_TASK(task, tasks);
    const __global uint *basket = basket_items + basket_offsets[first + task];
    const uint size = basket_offsets[first + task + 1] - basket_offsets[first + task];
    __global ulong *best = suggestions + (ulong)task * k;
    for (uint place = 0; place < k; place++) best[place] = ULONG_MAX;
    ulong lacking = ULONG_MAX;
    for (uint i = 0; i < size; i++) lacking &= ~(1UL << basket[i] % 64);
    for (uint i = 0; i < size; i++) {
        for (long pair = partner_offsets[basket[i]]; pair < partner_offsets[basket[i] + 1]; pair++) {
            if (lacking >> partner_items[pair] % 64 & 1 || !holds(basket, size, partner_items[pair])) continue;
            for (long at = filed_offsets[pair], end = filed_offsets[pair + 1]; at < end; at++) {
                const uint rule = filed_items[at];
                if (rule > best[k - 1] >> 32) break;
                if (signatures[at] & lacking) continue;
                long wanted = consequent_offsets[at], met = antecedent_offsets[at];
                const long last = consequent_offsets[at + 1];
                while (wanted < last && holds(basket, size, consequent_items[wanted])) wanted++;
                if (wanted == last) continue;
                while (met < antecedent_offsets[at + 1] && holds(basket, size, antecedent_items[met])) met++;
                if (met < antecedent_offsets[at + 1]) continue;
                for (; wanted < last; wanted++)
                    if (!holds(basket, size, consequent_items[wanted]))
                        suggest(best, k, rule, consequent_items[wanted]);
            }
        }
    }
}
