// Add one chunk's transactions to a batch of projections. Projection p takes them from bit columns[p] on.

#include "common/chunk.h"
#include "deep/projection.h"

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
    squeeze(sources, view + own_rows[projection.guards] * stride, width, targets, columns[task.x]);
}

// From the prefix's transactions, which suits rare prefixes. Each team has a table, all zero between
// prefixes, of where each row lies from the prefix's own. So a row that is not wanted sets a bit of the prefix.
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
        TEAM_FOR(lane, column / 64, ceil_div(column + span.count, 64)) {
            const uint stop = min(column + span.count, 64 * lane + 64);
            for (uint bit = max(column, 64 * lane); bit < stop; bit++) {
                const uint2 bound = bounds[lists[span.start + bit - column]];
                fetch_soon(entries + bounds[lists[span.start + min(bit - column + 4, span.count - 1)]].x);
                for (uint at = bound.x; at < bound.y && entries[at] <= last_row; at++)
                    (prefix_row + lane)[distance[entries[at]]] |= 1UL << bit % 64;
            }
        }
        team_sync();
        TEAM_FOR(row, 0, size) distance[own_rows[row]] = 0;
        team_sync();
    }
}
