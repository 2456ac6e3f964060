// Other forms of a chunk, for the kernels that count on them.

#include "common/chunk.h"

// Lanes first_lane <= w < first_lane + lanes of every row, as bitmaps `stride` lanes apart.
KERNEL as_bitmaps(CHUNK, uint rows, uint first_lane, uint lanes, uint stride, __global ulong *view)
{
    for (uint row = TEAM; row < rows; row += TEAMS) {
        const Span span = spans[row];
        const bool dense = is_bitmap(span, width);
        __global ulong *target = view + row * stride;
        TEAM_FOR(w, 0, lanes / LANES)
            ((__global word *)target)[w] = dense ? ((const __global word *)(bitmaps + span.start + first_lane))[w] : 0;
        team_sync();
        const Span list = {span.start, dense ? 0 : span.count};
        const Span part = span_within(tid_values, list, 64 * first_lane, 64 * (first_lane + lanes), 64 * width);
        TEAM_FOR(i, part.start, part.start + part.count) {
            const uint t = tid_values[i] - 64 * first_lane;
            team_or((__global uint *)target + t / 32, 1u << t % 32);
        }
    }
}

// Every row as a TID list, at the place that `list_spans` gives it.
KERNEL as_lists(CHUNK, uint rows, const __global Span *list_spans, __global ushort *lists)
{
    for (uint row = get_global_id(0); row < rows; row += get_global_size(0)) {
        const Span span = spans[row];
        __global ushort *target = lists + list_spans[row].start;
        if (!is_bitmap(span, width)) {
            for (uint i = 0; i < span.count; i++) target[i] = tid_values[span.start + i];
            continue;
        }
        for (uint w = 0; w < width; w++)
            for (ulong bits = bitmaps[span.start + w]; bits; bits &= bits - 1) *target++ = 64 * w + lowest_bit(bits);
    }
}

// Rows first_row <= r < end_row in horizontal form: transaction t holds entries[bounds[t].x] up to
// entries[bounds[t].y], by rising row. Each team takes a range of transactions.
KERNEL as_transactions(const __global ushort *lists, const __global Span *spans, uint first_row, uint end_row,
                       uint transactions, uint first_entry, __global uint2 *bounds, __global uint *entries)
{
    SHARED uint entries_before;
    __global uint *ends = (__global uint *)bounds + 1;  // ends[2 * t] is bounds[t].y
    const uint first = part_start(transactions, TEAM, TEAMS), end = part_start(transactions, TEAM + 1, TEAMS);
    if (LEADER) entries_before = first_entry;
    TEAM_FOR(t, first, end) bounds[t] = 0;
    team_sync();

    uint before = 0;
    TEAM_FOR(row, first_row, end_row) {
        const Span part = span_within(lists, spans[row], first, end, transactions);
        before += part.start - spans[row].start;
        for (uint i = 0; i < part.count; i++) (void)team_add(ends + 2 * lists[part.start + i], 1);
    }
    (void)team_add(&entries_before, before);
    team_sync();

    if (LEADER) {
        for (uint t = first, start = entries_before; t < end; t++) {
            const uint size = bounds[t].y;
            bounds[t] = start;
            start += size;
        }
    }
    team_sync();

    TEAM_FOR(row, first_row, end_row) {
        const Span part = span_within(lists, spans[row], first, end, transactions);
        for (uint i = 0; i < part.count; i++) entries[team_add(ends + 2 * lists[part.start + i], 1)] = row;
    }
#if GROUP > 1
    // Members worked on neighbouring rows at once, so each transaction is only nearly in order.
    team_sync();
    TEAM_FOR(t, first, end) {
        for (uint i = bounds[t].x + 1; i < bounds[t].y; i++) {
            const uint row = entries[i];
            uint at = i;
            for (; at > bounds[t].x && entries[at - 1] > row; at--) entries[at] = entries[at - 1];
            entries[at] = row;
        }
    }
#endif
}
