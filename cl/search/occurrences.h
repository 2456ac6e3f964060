// A table of every row's transactions, and a CPU's way to walk those of one prefix.
//
//   occurrences   prefix 0 | o o o      One pass gathers this table from every chunk. An occurrence points
//                 prefix 1 | o o        at the entries of one transaction that holds the prefix. The entries
//   entries       2 5 9 | 0 5 | ...     are rows. Where a CPU wrote them they rise. COPIED spare ones end the table.

#include "common/instructions.h"

#define SIZE_BITS 26  // an occurrence is its first entry, and its number of entries below its weight's shift
#define COPIED 16     // entries at a time

INLINE uint size_of(uint2 occurrence) { return occurrence.y % (1u << SIZE_BITS); }
INLINE uint shift_of(uint2 occurrence) { return occurrence.y >> SIZE_BITS; }

#if GROUP == 1
// A loop over each transaction would mispredict its end, and stop at each cache miss. So a walk first copies the
// entries of many transactions end to end, by whole vectors, and its user then has one long loop over those.
#define WALKED 8192  // entries at a time
#define AHEAD 16     // occurrences between fetching a transaction and copying it

typedef uint16 entry_run __attribute__((aligned(4)));
typedef ushort16 tag_run __attribute__((aligned(2)));

typedef struct {
    const __global uint *entries;
    const __global uint2 *occurrences;
    uint transactions, end_row;  // a transaction is cut off at its first entry that is not below `end_row`
    uint next, copied;           // the transaction that is being copied, and how many of its entries have been
    uint size;                   // of `rows` and `tags`
    ulong walked;                // the entries of all the pieces so far
    uint rows[WALKED + COPIED];
    ushort tags[WALKED + COPIED];  // for each entry, that of its transaction
    const __global ushort *columns;  // of each transaction, and the shift of each lane of those, for a weighted search
    const __global ulong *shifts;
} Walk;

// A search tags a transaction with its column. Level 2 has no columns, and needs only the shift.
#ifndef TARGET
#define HAS_WEIGHTS WIDE
#define tag_of(walk, place, occurrence) (WIDE ? shift_of(occurrence) : 0)
#define shift_by_tag(walk, tag) (tag)
#else
#define HAS_WEIGHTS WEIGHTED
#define tag_of(walk, place, occurrence) (WEIGHTED ? (walk)->columns[place] : (place))
#define shift_by_tag(walk, tag) (walk)->shifts[(tag) / 64]
#endif

INLINE void begin_walk(Walk *walk, const __global uint2 *table, uint first, uint transactions, uint end_row)
{
    walk->entries = (const __global uint *)table, walk->occurrences = table + first;
    walk->transactions = transactions, walk->end_row = end_row;
    walk->walked = walk->next = walk->copied = walk->size = 0;
    for (uint i = 0; i < min((uint)AHEAD, transactions); i++) fetch_soon(walk->entries + table[first + i].x);
}

// Copy the next piece, and say whether there was one.
static bool walk_on(Walk *walk)
{
    const __global uint *entries = walk->entries;
    const __global uint2 *occurrences = walk->occurrences;
    const uint transactions = walk->transactions, end_row = walk->end_row;
    uint next = walk->next, copied = walk->copied;
    if (next == transactions) return false;
    size_t size = 0;
    while (next < transactions && size < WALKED) {
        const uint2 occurrence = occurrences[next];
        const __global uint *soon = entries + occurrences[min(next + AHEAD, transactions - 1)].x + copied;
        fetch_soon(soon), fetch_soon(soon + COPIED - 1);
        const uint16 rows = *(const __global entry_run *)(entries + occurrence.x + copied);
        const uint left = size_of(occurrence) - copied;
        const uint number = min(left, lowest_bit(~true_lanes(as_int16(rows) < (int)end_row)));
        *(entry_run *)(walk->rows + size) = rows;
        *(tag_run *)(walk->tags + size) = (ushort)tag_of(walk, next, occurrence);
        size += number;
        if (number == COPIED && left > COPIED) copied += COPIED;
        else next++, copied = 0;
    }
    walk->next = next, walk->copied = copied, walk->size = size, walk->walked += size;
    return true;
}

// Like `walk_on`, from the start of a walk that has ended or not begun. If it was one piece, that is still there.
INLINE bool walk_again(Walk *walk)
{
    if (walk->size && walk->size == walk->walked) return true;
    walk->walked = walk->next = 0;
    return walk_on(walk);
}

// Add each entry's weight to its row's counter. List the rows that reach the min count, and return their number.
INLINE uint count_walk(Walk *walk, __global count_t *counters, ulong min_count, __global uint *frequent)
{
    uint found = 0;
    while (walk_on(walk)) {
        _Pragma("unroll 4") for (size_t i = 0, size = walk->size; i < size; i++) {
            const size_t row = walk->rows[i];
            const count_t weight = (count_t)1 << (HAS_WEIGHTS ? shift_by_tag(walk, walk->tags[i]) : 0);
            const count_t count = counters[row] += weight;
            if (HAS_WEIGHTS ? count - min_count < weight : count == min_count) frequent[found++] = row;
        }
    }
    return found;
}

// Clear the counters after a walk: all of them, or those that it touched if they are few.
INLINE void clear_counters(Walk *walk, __global count_t *counters)
{
    if (walk->walked >= walk->end_row / 8) {
        for (size_t row = 0, end = walk->end_row; row < end; row++) counters[row] = 0;
        return;
    }
    for (bool more = walk_again(walk); more; more = walk_on(walk))
        for (size_t i = 0, size = walk->size; i < size; i++) counters[walk->rows[i]] = 0;
}
#endif
