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

#if GROUP == 1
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
        for (uint w = 0, done = 0; w < width; w++)
            done += list_bits(bitmaps[span.start + w], 64 * w, target + done, span.count - done);
    }
}

// Rows first_row <= r < end_row in horizontal form: transaction t holds entries[bounds[t].x] up to
// entries[bounds[t].y], by rising row. Each work-item takes a range of transactions.
CPU_KERNEL as_transactions(const __global ushort *lists, const __global Span *spans, uint first_row, uint end_row,
                           uint transactions, uint first_entry, __global uint2 *bounds, __global uint *entries)
{
    const uint first = part_start(transactions, TEAM, TEAMS), end = part_start(transactions, TEAM + 1, TEAMS);
    __global uint *ends = (__global uint *)bounds + 1;  // ends[2 * t] is bounds[t].y
    for (uint t = first; t < end; t++) bounds[t] = 0;

    uint start = first_entry;
    for (uint row = first_row; row < end_row; row++) {
        const Span part = span_within(lists, spans[row], first, end, transactions);
        start += part.start - spans[row].start;
        for (uint i = 0; i < part.count; i++) ends[2 * lists[part.start + i]]++;
    }
    for (uint t = first; t < end; t++) {
        const uint size = bounds[t].y;
        bounds[t] = start;
        start += size;
    }
    for (uint row = first_row; row < end_row; row++) {
        const Span part = span_within(lists, spans[row], first, end, transactions);
        for (uint i = 0; i < part.count; i++) entries[ends[2 * lists[part.start + i]]++] = row;
    }
}
#else
// The same on a GPU, with a team for each row. Nothing there needs the TIDs of a list to rise.
KERNEL as_lists(CHUNK, uint rows, const __global Span *list_spans, __global ushort *lists)
{
    SHARED uint room[SCAN_ROOM];
    const Span span = spans[TEAM];
    const uint lanes = is_bitmap(span, width) ? width : 0;
    __global ushort *target = lists + list_spans[TEAM].start;
    TEAM_FOR(i, 0, lanes ? 0 : span.count) target[i] = tid_values[span.start + i];
    uint own = 0, total;
    TEAM_FOR(w, 0, lanes) own += ones64(bitmaps[span.start + w]);
    target += team_sum_before(own, room, &total);
    TEAM_FOR(w, 0, lanes)
        for (ulong bits = bitmaps[span.start + w]; bits; bits &= bits - 1) *target++ = 64 * w + lowest_bit(bits);
}

// A GPU makes the horizontal form in three steps, and leaves transactions and their entries in any order. This is the
// first, which counts each transaction's entries in bounds[t].y, and the last, which writes them.
GPU_KERNEL spread_entries(const __global ushort *lists, const __global Span *spans, uint first_row, uint sharers,
                          uint writing, __global uint *bounds, __global uint *entries)
{
    const uint row = first_row + TEAM / sharers;
    const Span span = spans[row];
    FOR_SHARE_OF_LIST(i, span, sharers) {
        const uint at = atomic_inc(bounds + 2 * lists[span.start + i] + 1);
        if (writing) entries[at] = row;
    }
}

// The second gives each transaction its room.
GPU_KERNEL place_transactions(uint transactions, uint first_entry, __global uint *used, __global uint2 *bounds)
{
    SHARED uint room[SCAN_ROOM], team_start;
    const uint t = get_global_id(0);
    uint total;
    const uint before = team_sum_before(t < transactions ? bounds[t].y : 0, room, &total);
    if (LEADER) team_start = first_entry + atomic_add(used, total);
    team_sync();
    if (t < transactions) bounds[t] = team_start + before;
}
#endif
