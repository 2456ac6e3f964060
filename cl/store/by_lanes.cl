// Turn transactions into a chunk on a CPU, where most items occur in every 64 of them.
//
//   codes --mark_lanes--> table --count_lanes--> the chunk's index --write_lanes--> its rows
//
//   table   transactions 0..63     spare | item 0 | item 1 | ...     A lane for each item. Setting a bit is the only
//           transactions 64..127   spare | item 0 | item 1 | ...     work for an entry, and it drops repeats too.

#include "common/chunk.h"
#include "store/codes.h"

#define SPARE_LANES 8u  // take the bits of dropped items in turn, so that no write waits for the one before

INLINE void mark_transaction(const __global uchar *codes, uint code_bytes, uint first, uint end,
                             const __global uint *item_of, uint last_code, __global ulong *lanes, ulong bit)
{
    for (size_t i = first; i < end; i++) {
        const uint item = item_of[min(code_at(codes, code_bytes, i), last_code)];
        lanes[item ? item + SPARE_LANES - 1 : i % SPARE_LANES] |= bit;
    }
}

// Mark some transactions, the first of which is `first_transaction` of the chunk. A task is 64 of the chunk's.
// item_of holds 0, or an item plus 1; codes from `last_code` on are all dropped.
CPU_KERNEL mark_lanes(uint tasks, const __global uint *offsets, const __global uchar *codes, uint code_bytes,
                      uint transactions, const __global uint *item_of, uint last_code, uint first_transaction,
                      uint stride, __global ulong *table)
{
    TAKE_TASK(task, tasks);
    const uint lane = first_transaction / 64 + task;
    const uint first = max(64 * lane, first_transaction), end = min(64 * lane + 64, first_transaction + transactions);
    __global ulong *lanes = table + (size_t)lane * stride;
    for (uint i = 0; first % 64 == 0 && i < stride; i++) lanes[i] = 0;
    for (uint t = first; t < end; t++) {
        const uint from = offsets[t - first_transaction], upto = offsets[t - first_transaction + 1];
        const ulong bit = 1UL << t % 64;
        FOR_CODE_BYTES(bytes, code_bytes, mark_transaction(codes, bytes, from, upto, item_of, last_code, lanes, bit));
    }
}

// A task is a word of items.
CPU_KERNEL count_lanes(uint tasks, const __global ulong *table, uint stride, uint lanes, __global uint *counts)
{
    TAKE_TASK(task, tasks);
    table += SPARE_LANES + task * LANES;
    union { word all; ulong each[LANES]; } sums = {0};
    for (uint lane = 0; lane < lanes; lane++) sums.all += ones(*(const __global word *)(table + (size_t)lane * stride));
    UNROLL for (uint i = 0; i < LANES; i++) counts[task * LANES + i] = sums.each[i];
}

// A task is an item. The bitmaps start as zeros.
CPU_KERNEL write_lanes(uint tasks, const __global ulong *table, uint stride, uint lanes, const __global Span *spans,
                       uint width, __global ulong *bitmaps, __global ushort *tid_values)
{
    TAKE_TASK(item, tasks);
    const Span span = spans[item];
    table += SPARE_LANES + item;
    if (is_bitmap(span, width)) {
        for (uint lane = 0; lane < lanes; lane++) bitmaps[span.start + lane] = table[(size_t)lane * stride];
        return;
    }
    for (uint lane = 0, done = 0; done < span.count; lane++) {
        const ulong bits = table[(size_t)lane * stride];
        done += list_bits(bits, 64 * lane, tid_values + span.start + done, span.count - done);
    }
}
