// Count pairs in sparse data, by walking the transactions of each prefix row. Only pairs that occur cost anything.

#include "common/chunk.h"
#include "search/occurrences.h"

#define ROWS_IN_TURN (GROUP == 1 ? 64 : 1)  // neighbours that one team takes; a CPU's cores then share no cache line

// Record the occurrences of rows from first_row on, in this chunk, from their places in `next`.
KERNEL add_occurrences(const __global ushort *lists, const __global Span *spans, uint first_row, uint rows,
                       const __global uint2 *bounds, uint shift, const __global uint *next, __global uint2 *occurrences)
{
    for (uint block = ROWS_IN_TURN * TEAM; block < rows; block += ROWS_IN_TURN * TEAMS) {
        for (uint prefix = block; prefix < min(rows, block + ROWS_IN_TURN); prefix++) {
            const Span span = spans[first_row + prefix];
            __global uint2 *target = occurrences + next[prefix];
            TEAM_FOR(i, 0, span.count) {
                const uint2 bound = bounds[lists[span.start + i]];
                target[i] = (uint2)(bound.x, (bound.y - bound.x) | shift << SIZE_BITS);
            }
        }
    }
}

// The entries in the transactions of each prefix. No entry is in two of them, so the sum fits.
KERNEL measure_walks(const __global uint2 *occurrences, const __global uint *offsets, uint prefixes,
                     __global uint *lengths)
{
    SHARED uint room[SCAN_ROOM];
    for (uint p = TEAM; p < prefixes; p += TEAMS) {
        uint own = 0, total;
        TEAM_FOR(i, offsets[p], offsets[p + 1]) own += size_of(occurrences[i]);
        team_sum_before(own, room, &total);
        if (LEADER) lengths[p] = total;
    }
}

// Find the frequent partners of prefixes first <= p < end. Those of p go where found[p - first] says, if there
// is room; *total says how much room they all need. Each team has a table of counters, all zero between prefixes, and
// a list of as many rows. `entries_rise` says that no GPU wrote any of the table.
#define PARTNERS                                                                                                    \
    const __global uint2 *occurrences, const __global uint *offsets, uint entries_rise, uint first, uint end,       \
        uint first_row, uint partner_rows, const __global ulong *min_counts, __global count_t *tables,              \
        __global uint *lists, __global uint *total, uint room, __global Span *found, __global uint *partners,       \
        __global count_t *counts

#if GROUP == 1
KERNEL count_partners(PARTNERS)
{
    __global count_t *table = tables + TEAM * partner_rows;
    __global uint *frequent = lists + TEAM * partner_rows;
    Walk walk;
    for (uint p = first + TEAM; p < end; p += TEAMS) {
        const uint end_row = min(first_row + p, partner_rows);
        begin_walk(&walk, occurrences, offsets[p], offsets[p + 1] - offsets[p], entries_rise ? end_row : partner_rows);
        uint number = 0;
        for (uint i = 0, counted = count_walk(&walk, table, min_counts[p], frequent); i < counted; i++) {
            frequent[number] = frequent[i];
            number += frequent[i] < end_row;
        }
        const uint place = number ? atomic_add(total, number) : 0;
        found[p - first] = (Span){place, number};
        for (uint i = 0; i < number && place + i < room; i++)
            counts[place + i] = table[partners[place + i] = frequent[i]];
        clear_counters(&walk, table);
    }
}
#else
// Add to a counter, and say whether it was zero. Of all who add to it, exactly one is told so.
INLINE bool add_first(__global count_t *counter, uint shift)
{
#if WIDE
    // 64-bit atomics are optional. The top bit marks a touched counter, and carries are added by hand.
    __global uint *halves = (__global uint *)counter;
    const ulong weight = 1UL << shift;
    const uint carry = atomic_add(halves, (uint)weight) + (uint)weight < (uint)weight;
    atomic_add(halves + 1, (uint)(weight >> 32) + carry);
    return !(atomic_or(halves + 1, 1u << 31) >> 31);
#else
    return atomic_inc(counter) == 0;
#endif
}

INLINE count_t value_of(count_t counter) { return WIDE ? (count_t)(counter & ~(1UL << 63)) : counter; }

KERNEL count_partners(PARTNERS)
{
    SHARED uint touched_count, frequent_count, place;
    const __global uint *entries = (const __global uint *)occurrences;
    __global count_t *table = tables + TEAM * partner_rows;
    __global uint *touched = lists + TEAM * partner_rows;

    for (uint p = first + TEAM; p < end; p += TEAMS) {
        if (LEADER) touched_count = frequent_count = 0;
        team_sync();
        TEAM_FOR(i, offsets[p], offsets[p + 1]) {
            const uint2 occurrence = occurrences[i];
            for (uint at = occurrence.x, stop = at + size_of(occurrence); at < stop; at++) {
                const uint partner = entries[at];
                if (partner >= first_row + p) continue;
                team_append(touched, &touched_count, partner, add_first(table + partner, shift_of(occurrence)));
            }
        }
        team_sync();

        const ulong min_count = min_counts[p];
        uint frequent = 0;
        TEAM_FOR(i, 0, touched_count) frequent += value_of(table[touched[i]]) >= min_count;
        (void)team_add(&frequent_count, frequent);
        team_sync();
        if (LEADER) {
            place = frequent_count ? atomic_add(total, frequent_count) : 0;
            found[p - first] = (Span){place, frequent_count};
        }
        team_sync();

        TEAM_FOR(i, 0, touched_count) {
            const count_t count = value_of(table[touched[i]]);
            table[touched[i]] = 0;
            if (count < min_count) continue;
            const uint at = team_add(&place, 1);
            if (at < room) {
                partners[at] = touched[i];
                counts[at] = count;
            }
        }
        team_sync();
    }
}
#endif

// Put what `count_partners` found in the order of its prefixes, as pairs of the feed's rows.
KERNEL order_pairs(uint prefixes, const __global Span *found, const __global uint *starts, uint first_prefix,
                   uint first_partner, const __global uint *partners, const __global count_t *counts,
                   __global uint2 *pairs, __global ulong *pair_counts)
{
    for (uint p = part_start(prefixes, TEAM, TEAMS); p < part_start(prefixes, TEAM + 1, TEAMS); p++) {
        const Span span = found[p];
        TEAM_FOR(i, 0, span.count) {
            pairs[starts[p] + i] = (uint2)(first_prefix + p, first_partner + partners[span.start + i]);
            pair_counts[starts[p] + i] = counts[span.start + i];
        }
    }
}
