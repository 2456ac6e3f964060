// Count pairs in data of middling density, by adding up transactions.
//
//   block   transaction 0 | 512 bits     One bit for each of 512 partner rows. The counts of a row with all 512
//           transaction 1 | 512 bits     are the column sums over the transactions in its TID list, so the
//           ...                          cost follows the row's count and not the size of the chunk.
//
// The sums are kept in bit planes. Partner p is bit p / 16 of uint p % 16.

#include "common/chunk.h"

#define BLOCK_UINTS 16
#define AHEAD 32   // TIDs between fetching a transaction and adding it
#define PLANES 17  // a count within a chunk is at most 2^16

#if LANES == 8
#define STRIP_UINTS 16  // of each transaction, for one work-item
typedef uint16 strip __attribute__((aligned(4)));
#if WIDE
typedef ulong16 counters __attribute__((aligned(8)));
#define to_counters convert_ulong16
#else
typedef strip counters;
#define to_counters
#endif
#else
#define STRIP_UINTS 1
typedef uint strip;
typedef count_t counters;
#define to_counters (count_t)
#endif
#define STRIPS (BLOCK_UINTS / STRIP_UINTS)

#include "common/planes.h"

#if GROUP == 1
// Set the bits of partners first_row <= r < end_row. A task is a range of transactions.
KERNEL fill_block(uint tasks, const __global ushort *lists, const __global Span *spans, uint first_row, uint end_row,
                  uint transactions, __global uint *block)
{
    TAKE_TASK(task, tasks);
    const uint first = part_start(transactions, task, tasks), end = part_start(transactions, task + 1, tasks);
    for (uint t = first; t < end; t++) ((__global strip *)block)[t] = 0;
    for (uint p = 0; p < end_row - first_row; p++) {
        const Span part = span_within(lists, spans[first_row + p], first, end, transactions);
        for (uint i = 0; i < part.count; i++)
            block[lists[part.start + i] * BLOCK_UINTS + p % BLOCK_UINTS] |= 1u << p / BLOCK_UINTS;
    }
}
#else
// The same on a GPU, in a block of zeros, with `sharers` teams for each partner from first_row on.
KERNEL fill_block(const __global ushort *lists, const __global Span *spans, uint first_row, uint sharers,
                  __global uint *block)
{
    const uint p = TEAM / sharers;
    const Span span = spans[first_row + p];
    FOR_SHARE_OF_LIST(i, span, sharers)
        atomic_or(block + lists[span.start + i] * BLOCK_UINTS + p % BLOCK_UINTS, 1u << p / BLOCK_UINTS);
}
#endif

INLINE void add_sixteen(strip *planes, const strip *x)
{
    const strip low = add_eight(planes, x), high = add_eight(planes, x + 8);
    strip carries = carry_save(planes + 3, low, high);
    UNROLL for (uint p = 4; p < PLANES; p++) carries = carry_save(planes + p, carries, 0);
}

// Add the column sums of each row from first_row on to its 512 counters, which start at row_at[row] + column.
KERNEL tally(uint tasks, const __global ushort *lists, const __global Span *spans, uint first_row,
             const __global uint *bits, uint shift, const __global uint *row_at, uint column,
             __global count_t *counts)
{
    TAKE_TASK(task, tasks);
    const uint row = first_row + task / STRIPS, own = task % STRIPS, count = spans[row].count;
    if (count == 0) return;
    const __global strip *block = (const __global strip *)bits;
    const __global ushort *tids = lists + spans[row].start;
    strip planes[PLANES] = {0}, x[16];
    uint done = 0;
    for (; done + 16 <= count; done += 16) {
        const __global ushort *soon = tids + min(done + AHEAD, count - 16);
        UNROLL for (uint i = 0; i < 16; i++) {
            fetch_soon(block + soon[i] * STRIPS + own);
            x[i] = block[tids[done + i] * STRIPS + own];
        }
        add_sixteen(planes, x);
    }
    UNROLL for (uint i = 0; i < 16; i++) x[i] = done + i < count ? block[tids[done + i] * STRIPS + own] : 0;
    add_sixteen(planes, x);

    // Bits b and b + 16 of the low sixteen planes are read off together, into the halves of a uint.
    __global counters *target = (__global counters *)(counts + row_at[row] + column) + own;
    for (uint bit = 0; bit < 16; bit++) {
        strip halves = 0;
        UNROLL for (uint p = 0; p < 16; p++) halves |= (planes[p] >> bit & 0x10001) << p;
        const strip top = planes[16] >> bit;
        target[bit * STRIPS] += to_counters((halves & 0xffff) | (top & 1) << 16) << shift;
        target[(bit + 16) * STRIPS] += to_counters(halves >> 16 | (top & 0x10000)) << shift;
    }
}
