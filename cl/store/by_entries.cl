// Turn transactions into a chunk on a GPU, with a work-item for each entry and then a team for each row.
//
//   codes --stage--> entries (item, TID) --place_rows, group_entries--> each item's TIDs, in any order and with repeats
//         --count_distinct--> the chunk's index --write_rows--> its rows
//
// A team sorts a row and drops its repeats by setting the TIDs in a bitmap in local memory.

#include "common/chunk.h"
#include "store/codes.h"

// Give each code of some transactions its item, or NONE, and its TID. item_of holds 0, or an item plus 1; codes from
// `last_code` on are all dropped.
GPU_KERNEL stage(uint entries, const __global uint *offsets, const __global uchar *codes, uint code_bytes,
                 uint transactions, const __global uint *item_of, uint last_code, uint first_transaction,
                 uint first_entry, __global uint *items, __global ushort *tids, __global uint *sizes)
{
    TAKE_TASK(i, entries);
    const uint at = offsets[0] + i, item = item_of[min(code_at(codes, code_bytes, at), last_code)] - 1;
    items[first_entry + i] = item;
    if (item == NONE) return;
    uint t = 0;  // the last transaction that starts at or before the entry
    for (uint left = transactions; left > 1; left -= left / 2) t += offsets[t + left / 2] <= at ? left / 2 : 0;
    tids[first_entry + i] = first_transaction + t;
    atomic_inc(sizes + item);
}

// Give each item room for its TIDs, wherever there is some.
GPU_KERNEL place_rows(uint item_count, const __global uint *sizes, __global uint *used, __global uint *next)
{
    TAKE_TASK(item, item_count);
    next[item] = sizes[item] ? atomic_add(used, sizes[item]) : 0;
}

// Afterwards `next` holds where each item's TIDs end.
GPU_KERNEL group_entries(uint entries, const __global uint *items, const __global ushort *tids, __global uint *next,
                         __global ushort *grouped)
{
    TAKE_TASK(i, entries);
    if (items[i] != NONE) grouped[atomic_inc(next + items[i])] = tids[i];
}

#define GROUPED const __global ushort *grouped, const __global uint *ends, const __global uint *sizes, uint width

// Team: make the bitmap of row TEAM, as 32-bit halves of lanes.
INLINE void mark_row(GROUPED, SHARED uint *halves)
{
    TEAM_FOR(i, 0, sizes[TEAM] ? 2 * width : 0) halves[i] = 0;
    team_sync();
    TEAM_FOR(i, ends[TEAM] - sizes[TEAM], ends[TEAM]) team_or(halves + grouped[i] / 32, 1u << grouped[i] % 32);
    team_sync();
}

GPU_KERNEL count_distinct(GROUPED, __global uint *counts)
{
    SHARED uint halves[2 * MAX_WIDTH], room[SCAN_ROOM];
    mark_row(grouped, ends, sizes, width, halves);
    uint own = 0, total;
    TEAM_FOR(i, 0, sizes[TEAM] ? 2 * width : 0) own += popcount(halves[i]);
    team_sum_before(own, room, &total);
    if (LEADER) counts[TEAM] = total;
}

GPU_KERNEL write_rows(GROUPED, const __global Span *spans, __global uint *bitmap_halves, __global ushort *tid_values)
{
    SHARED uint halves[2 * MAX_WIDTH], room[SCAN_ROOM];
    mark_row(grouped, ends, sizes, width, halves);
    const Span span = spans[TEAM];
    const bool dense = is_bitmap(span, width);
    TEAM_FOR(i, 0, dense ? 2 * width : 0) bitmap_halves[2 * span.start + i] = halves[i];

    // For a list, each work-item takes a run of the bitmap, so that the TIDs rise.
    const uint listed = dense || !span.count ? 0 : 2 * width;
    const uint first = part_start(listed, WORK_ITEM, GROUP), end = part_start(listed, WORK_ITEM + 1, GROUP);
    uint own = 0, total;
    for (uint i = first; i < end; i++) own += popcount(halves[i]);
    uint at = span.start + team_sum_before(own, room, &total);
    for (uint i = first; i < end; i++)
        for (uint bits = halves[i]; bits; bits &= bits - 1) tid_values[at++] = 32 * i + lowest_bit(bits);
}
