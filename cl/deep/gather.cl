// Add one chunk's transactions to a batch of projections. Projection p takes them from bit columns[p] on.

#include "common/chunk.h"
#include "deep/squeeze.h"

#if GROUP == 1
// From bitmaps, which suits frequent prefixes. A task is a projection, and the first of SQUEEZED of its rows.
KERNEL gather_by_squeezing(uint tasks, const __global uint2 *all_tasks, uint first_task, const __global ulong *view,
                           uint stride, uint width, const __global Projection *projections, const __global uint *rows,
                           const __global uint *columns, __global ulong *lanes)
{
    TAKE_TASK(number, tasks);
    const uint2 task = all_tasks[first_task + number];
    const Projection projection = projections[task.x];
    const __global uint *own_rows = rows + projection.items_at;
    const __global ulong *sources[SQUEEZED];
    __global ulong *targets[SQUEEZED];
    UNROLL for (uint r = 0; r < SQUEEZED; r++) {
        const uint row = min(task.y + r, projection.size - 1);
        sources[r] = view + own_rows[row] * stride;
        targets[r] = lanes + projection.rows_at + row * projection.width;
    }
    squeeze(sources, view + own_rows[projection.guards] * stride, 0, width, targets, columns[task.x]);
}
#else
// The same on a GPU, where a task is one lane of a projection's rows. It moves the projection's column on.
KERNEL gather_by_squeezing(uint tasks, uint first, const __global ulong *view, uint stride, uint width,
                           const __global Projection *projections, const __global uint *rows, __global uint *columns,
                           __global ulong *lanes)
{
    TAKE_TASK(task, tasks);
    const uint p = first + task / width, w = task % width;
    const Projection projection = projections[p];
    const __global uint *own_rows = rows + projection.items_at;
    const ulong keep = view[own_rows[projection.guards] * stride + w];
    if (!keep) return;
    const LaneSqueeze lane = plan_lane(keep, atomic_add(columns + p, ones64(keep)));
    for (uint row = 0; row < projection.size; row++)
        squeeze_lane(&lane, view[own_rows[row] * stride + w], lanes + projection.rows_at + row * projection.width);
}
#endif

// From the prefix's transactions, which suits rare prefixes. Each team has a table with a place for every row.
#define WALKING                                                                                                 \
    const __global ushort *lists, const __global Span *spans, const __global uint2 *bounds,                     \
        const __global uint *entries, uint row_count, const __global Projection *projections, uint first, uint end, \
        const __global uint *rows, const __global uint *columns

#if GROUP == 1
#define AHEAD 6  // transactions between fetching one and walking it

// The table holds one lane of each row, and so stays in cache. It is all zero for a projection's rows between its
// lanes. Other rows gather bits that are never read, which spares a branch.
KERNEL gather_by_walking(WALKING, __global ulong *tables, __global ulong *lanes)
{
    __global ulong *marks = tables + TEAM * row_count;
    for (uint p = first + TEAM; p < end; p += TEAMS) {
        const Projection projection = projections[p];
        const __global uint *own_rows = rows + projection.items_at;
        const uint prefix = own_rows[projection.guards], column = columns[p];
        const uint last_row = projection.guards ? row_count - 1 : prefix;
        const Span span = spans[prefix];
        const __global ushort *tids = lists + span.start;
        for (uint row = 0; span.count && row < projection.size; row++) marks[own_rows[row]] = 0;
        for (uint i = 0; i < span.count; i++) {
            const uint2 bound = bounds[tids[i]];
            const ulong bit = 1UL << (column + i) % 64;
            fetch_soon(bounds + tids[min(i + 2 * AHEAD, span.count - 1)]);
            const __global uint *soon = entries + bounds[tids[min(i + AHEAD, span.count - 1)]].x;
            fetch_soon(soon), fetch_soon(soon + 16);
            for (size_t at = bound.x; at < bound.y && entries[at] <= last_row; at++) marks[entries[at]] |= bit;
            if ((column + i) % 64 < 63 && i + 1 < span.count) continue;
            __global ulong *target = lanes + projection.rows_at + (column + i) / 64;
            const bool is_begun = i < (column + i) % 64;  // by another chunk; reading a fresh page would fault it twice
            for (size_t row = 0; row < projection.size; row++, target += projection.width) {
                *target = marks[own_rows[row]] | (is_begun ? *(volatile __global ulong *)target : 0);
                marks[own_rows[row]] = 0;
            }
        }
    }
}
#else
// The table, all zero between prefixes, holds where each row lies from the prefix's own.
KERNEL gather_by_walking(WALKING, __global int *tables, __global ulong *lanes)
{
    __global int *distance = tables + TEAM * row_count;
    for (uint p = first + TEAM; p < end; p += TEAMS) {
        const Projection projection = projections[p];
        const __global uint *own_rows = rows + projection.items_at;
        const uint prefix = own_rows[projection.guards], column = columns[p];
        const Span span = spans[prefix];
        const uint size = span.count ? projection.size : 0;
        __global ulong *prefix_row = lanes + projection.rows_at + projection.guards * projection.width;

        TEAM_FOR(row, 0, size) distance[own_rows[row]] = (row - projection.guards) * projection.width;
        team_sync();
        TEAM_FOR(i, 0, span.count) {
            const uint2 bound = bounds[lists[span.start + i]];
            __global uint *in_prefix = (__global uint *)prefix_row + (column + i) / 32;
            for (uint at = bound.x; at < bound.y; at++) {
                const long apart = distance[entries[at]];
                if (apart || entries[at] == prefix) atomic_or(in_prefix + 2 * apart, 1u << (column + i) % 32);
            }
        }
        team_sync();
        TEAM_FOR(row, 0, size) distance[own_rows[row]] = 0;
        team_sync();
    }
}
#endif

// Copy `width` lanes of every row of a view to the rows of all the transactions, from their lane `first` on.
KERNEL gather_whole_rows(uint rows, const __global ulong *view, uint stride, uint width, const __global uint *items,
                         uint whole_width, uint first, __global ulong *whole)
{
    for (uint row = TEAM; row < rows; row += TEAMS)
        TEAM_FOR(w, 0, width) whole[(ulong)items[row] * whole_width + first + w] = view[row * stride + w];
}
