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

// From the prefix's transactions, which suits rare prefixes. Each team has a table, all zero between
// prefixes, of where each row lies from the prefix's own. A row that is not wanted lies at 0, so a CPU spares a
// branch by setting the prefix's bit again.
KERNEL gather_by_walking(const __global ushort *lists, const __global Span *spans, const __global uint2 *bounds,
                         const __global uint *entries, uint row_count, const __global Projection *projections,
                         uint first, uint end, const __global uint *rows, const __global uint *columns,
                         __global int *tables, __global ulong *lanes)
{
    __global int *distance = tables + TEAM * row_count;
    for (uint p = first + TEAM; p < end; p += TEAMS) {
        const Projection projection = projections[p];
        const __global uint *own_rows = rows + projection.items_at;
        const uint prefix = own_rows[projection.guards], column = columns[p];
        const uint last_row = projection.guards ? NONE : prefix;
        const Span span = spans[prefix];
        const uint size = span.count ? projection.size : 0;
        __global ulong *prefix_row = lanes + projection.rows_at + projection.guards * projection.width;

        TEAM_FOR(row, 0, size) distance[own_rows[row]] = (row - projection.guards) * projection.width;
        team_sync();
        TEAM_FOR(i, 0, span.count) {
            const uint2 bound = bounds[lists[span.start + i]];
            const uint bit = 1u << (column + i) % 32;
            __global uint *in_prefix = (__global uint *)prefix_row + (column + i) / 32;
            fetch_soon(entries + bounds[lists[span.start + min(i + 4, span.count - 1)]].x);
            for (uint at = bound.x; at < bound.y && (!ENTRIES_RISE || entries[at] <= last_row); at++) {
                const long apart = distance[entries[at]];
                if (GROUP == 1 || apart || entries[at] == prefix) team_or(in_prefix + 2 * apart, bit);
            }
        }
        team_sync();
        TEAM_FOR(row, 0, size) distance[own_rows[row]] = 0;
        team_sync();
    }
}

// Copy `width` lanes of every row of a view to the rows of all the transactions, from their lane `first` on.
KERNEL gather_whole_rows(uint rows, const __global ulong *view, uint stride, uint width, const __global uint *items,
                         uint whole_width, uint first, __global ulong *whole)
{
    for (uint row = TEAM; row < rows; row += TEAMS)
        TEAM_FOR(w, 0, width) whole[(ulong)items[row] * whole_width + first + w] = view[row * stride + w];
}
