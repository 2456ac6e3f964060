// Count candidates on bitmaps whose empty lanes are left out. The cost follows the lanes that all of a candidate's
// rows have a bit in, and not the width of the chunk.
//
//   bitmap     0 | a | 0 | 0 | b | c | 0 ...     A row is cut into segments of 64 lanes. A segment's summary has
//   summary    0   1   0   0   1   1   0         a bit for each lane that is not empty, and those lanes are kept
//   lanes      a b c                             side by side, from the segment's start.

#include "common/chunk.h"

#define SEGMENTS (MAX_WIDTH / 64)
#define SEGMENT_BITS 4096
#define LEAST_SHARING 3  // candidates that repay a list of the lanes of their first two rows
#define PATH_LISTS 8
#define TASKS_PER_ROW (GROUP == 1 ? 1 : SEGMENTS)

// From row_starts[row] on, `lanes` has room for a bitmap row's width, or for a lane for each TID of a list.
KERNEL pack_rows(uint tasks, CHUNK, const __global uint *row_starts, __global ulong *summaries, __global uint *starts,
                 __global ulong *lanes)
{
    TAKE_TASK(task, tasks);
    const uint row = task / TASKS_PER_ROW, first = task % TASKS_PER_ROW, end = first + SEGMENTS / TASKS_PER_ROW;
    const Span span = spans[row];
    summaries += row * SEGMENTS, starts += row * SEGMENTS;
    if (is_bitmap(span, width)) {
        for (uint segment = first; segment < end; segment++) {
            uint at = starts[segment] = row_starts[row] + 64 * segment;
            ulong summary = 0;
            for (uint w = 64 * segment; w < min(width, 64 * segment + 64); w++) {
                const ulong lane = lanes[at] = bitmaps[span.start + w];
                summary |= (ulong)(lane != 0) << w % 64;
                at += lane != 0;
            }
            summaries[segment] = summary;
        }
        return;
    }
    // Each TID rewrites its lane and its summary, which is quicker than to ask whether they are complete.
    const Span part = span_within(tid_values, span, SEGMENT_BITS * first, SEGMENT_BITS * end, 64 * width);
    const uint room = row_starts[row] + part.start - span.start;
    for (uint segment = first; segment < end; segment++) summaries[segment] = 0;
    uint at = room - 1, start = 0, before = NONE;
    ulong lane = 0, summary = 0;
    for (uint i = part.start; i < part.start + part.count; i++) {
        const uint tid = tid_values[i], new_lane = (tid ^ before) >= 64, new_segment = (tid ^ before) >= SEGMENT_BITS;
        at += new_lane;
        lanes[at] = lane = (new_lane ? 0 : lane) | 1UL << tid % 64;
        summaries[tid / SEGMENT_BITS] = summary = (new_segment ? 0 : summary) | 1UL << tid / 64 % 64;
        starts[tid / SEGMENT_BITS] = start = new_segment ? at : start;
        before = tid;
    }
}

#define PACKED const __global ulong *summaries, const __global uint *starts, const __global ulong *lanes
#define PACKED_NAMES summaries, starts, lanes

// The lane of a row's segment that comes after those that `below` marks.
INLINE ulong lane_after(PACKED, uint row, uint segment, ulong below)
{
    return lanes[starts[row * SEGMENTS + segment] + ones64(summaries[row * SEGMENTS + segment] & below)];
}

// The lanes in which an itemset occurs, and its transactions in each.
typedef struct {
    ushort places[MAX_WIDTH];
    ulong bits[MAX_WIDTH];
} Listed;

// Visit the lanes that are empty in none of these rows, and count the transactions that hold them all. With `listed`,
// list the lanes that have any instead, and return their number.
INLINE uint visit_lanes(PACKED, const __global uint *rows, uint length, uint last, Listed *listed)
{
    uint total = 0;
    for (uint base = 0; base < SEGMENTS; base += LANES) {
        union { word all; ulong each[LANES]; } in_all;
        in_all.all = *(const __global word *)(summaries + last * SEGMENTS + base);
        for (uint k = 0; k < length; k++) in_all.all &= *(const __global word *)(summaries + rows[k] * SEGMENTS + base);
        for (uint segments = lanes_with_bits(in_all.all); segments; segments &= segments - 1) {
            const uint own = LANES == 1 ? 0 : lowest_bit(segments);
            for (ulong bits = in_all.each[own]; bits; bits &= bits - 1) {
                const ulong below = ~bits & (bits - 1);
                ulong common = lane_after(PACKED_NAMES, last, base + own, below);
                for (uint k = 0; k < length; k++)
                    common &= lane_after(PACKED_NAMES, rows[k], base + own, below);
                if (listed) listed->places[total] = 64 * (base + own) + ones64(below), listed->bits[total] = common;
                total += listed ? common != 0 : ones64(common);
            }
        }
    }
    return total;
}

// Any lane of a row. There is no branch, as whether it is empty is often a toss-up.
INLINE ulong lane_at(PACKED, uint row, uint place)
{
    const uint segment = row * SEGMENTS + place / 64;
    const ulong up_to_lane = summaries[segment] << (63 - place % 64), is_kept = (long)up_to_lane >> 63;
    return lanes[(starts[segment] + ones64(up_to_lane) - 1) & is_kept] & is_kept;
}

// List those of `number` listed lanes that have a transaction with this row too, and return how many they are.
INLINE uint narrow_lanes(PACKED, uint row, const Listed *listed, uint number, Listed *narrowed)
{
    uint kept = 0;
    for (uint i = 0; i < number; i++) {
        const uint place = listed->places[i];
        const ulong common = listed->bits[i] & lane_at(PACKED_NAMES, row, place);
        narrowed->places[kept] = place, narrowed->bits[kept] = common;
        kept += common != 0;
    }
    return kept;
}

INLINE bool begin_alike(const __global uint *a, const __global uint *b) { return a[0] == b[0] && a[1] == b[1]; }

// The lanes of an itemset's first two rows, of its first three, and so on. The last list is that of all the rows.
typedef struct {
    const __global uint *rows;
    Listed lists[PATH_LISTS];
    uint sizes[PATH_LISTS];
} Path;

INLINE uint list_of(uint rows) { return min(rows - 2, PATH_LISTS - 1u); }

// Go on to an itemset that begins alike. The lists of the rows that the two have in common stay as they are.
INLINE void move_path(PACKED, Path *path, const __global uint *rows, uint length)
{
    uint k = 2;
    while (path->rows && k < min(length, (uint)PATH_LISTS) && rows[k] == path->rows[k]) k++;
    for (path->rows = rows; k < length; k++) {
        const uint from = list_of(k), to = list_of(k + 1);
        path->sizes[to] = narrow_lanes(PACKED_NAMES, rows[k], path->lists + from, path->sizes[from], path->lists + to);
    }
}

// Add to the counts of candidates first <= c < end. Each is itemset pairs[c].x plus the last row of pairs[c].y.
// Where a run of them begins with the same two rows, a CPU follows one path through their left itemsets.
KERNEL count_packed(uint tasks, PACKED, uint shift, const __global uint *itemsets, uint length,
                    const __global uint2 *pairs, uint first, uint end, __global count_t *counts)
{
    TAKE_TASK(task, tasks);
    const uint stop = first + part_start(end - first, task + 1, tasks);
#define LEFT_OF(c) (itemsets + pairs[c].x * length)
#define LAST_OF(c) itemsets[(pairs[c].y + 1) * length - 1]
    for (uint c = first + part_start(end - first, task, tasks); c < stop;) {
        const __global uint *rows = LEFT_OF(c);
#if GROUP == 1
        if (length >= 2 && c + LEAST_SHARING <= stop && begin_alike(rows, LEFT_OF(c + LEAST_SHARING - 1))) {
            Path path;
            path.rows = 0;
            path.sizes[0] = visit_lanes(PACKED_NAMES, rows, 1, rows[1], path.lists);
            const Listed *of_left = path.lists + list_of(length);
            for (; c < stop && begin_alike(rows, LEFT_OF(c)); c++) {
                if (LEFT_OF(c) != path.rows) move_path(PACKED_NAMES, &path, LEFT_OF(c), length);
                uint total = 0;
                for (uint i = 0, last = LAST_OF(c), size = path.sizes[list_of(length)]; i < size; i++)
                    total += ones64(of_left->bits[i] & lane_at(PACKED_NAMES, last, of_left->places[i]));
                counts[c] += (count_t)total << shift;
            }
            continue;
        }
#endif
        counts[c] += (count_t)visit_lanes(PACKED_NAMES, rows, length, LAST_OF(c), 0) << shift;
        c++;
    }
}
