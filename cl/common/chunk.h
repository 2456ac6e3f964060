// A chunk of up to 65,536 transactions, as oclfim/store/chunk.py lays it out.
//
//   spans        row 0 | row 1 | row 2 ...    start and count; this is APFMS's TID index table
//   bitmaps      `width` lanes per row        bit t is set when transaction t holds the row's item
//   tid_values   ascending TIDs per row       APFMS's TID value table
//
// A row is in whichever of the two is smaller for its count.

#include "common/instructions.h"

typedef struct {
    uint start, count;
} Span;

#define MAX_WIDTH 1024  // lanes in a row
#define CHUNK const __global ulong *bitmaps, const __global ushort *tid_values, const __global Span *spans, uint width

// The places in a list that are this work-item's, when `sharers` neighbouring teams go through it together.
#define FOR_SHARE_OF_LIST(i, span, sharers) \
    for (uint i = TEAM % (sharers) * GROUP + WORK_ITEM; i < (span).count; i += (sharers) * GROUP)

INLINE bool is_bitmap(Span span, uint width) { return span.count > 4 * width; }

// Write `first` plus the place of each set bit, and return their number. A mispredicted branch costs more than a few
// spare writes, so they go four at a time while the list has `room` for that.
INLINE uint list_bits(ulong bits, uint first, __global ushort *target, uint room)
{
    const uint number = ones64(bits);
    if (number + 4 > room) {
        for (; bits; bits &= bits - 1) *target++ = first + lowest_bit(bits);
        return number;
    }
    do {
        UNROLL for (uint i = 0; i < 4; i++, bits &= bits - 1) *target++ = first + lowest_bit(bits);
    } while (bits);
    return number;
}

// How many of these ascending TIDs are below `tid`.
INLINE uint tids_below(const __global ushort *tids, uint count, uint tid)
{
    if (count == 0) return 0;
    uint first = 0;
    for (; count > 1; count -= count / 2) first += tids[first + count / 2 - 1] < tid ? count / 2 : 0;
    return first + (tids[first] < tid);
}

// The part of a TID list that falls among the transactions first <= t < end, of `transactions` in all.
INLINE Span span_within(const __global ushort *tid_values, Span span, uint first, uint end, uint transactions)
{
    const uint before = first == 0 ? 0 : tids_below(tid_values + span.start, span.count, first);
    const uint upto = end >= transactions ? span.count : tids_below(tid_values + span.start, span.count, end);
    return (Span){span.start + before, upto - before};
}
