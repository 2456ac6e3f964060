// The state of one team's depth-first search, and how it reports what it finds.
//
// A frame is a node of the search: an itemset, and the columns that can still extend it.
//
//   columns   0 .. guards-1       items that earlier branches cover; only closed and maximal searches have them
//             guards .. size-1    members, by rising count; child i is the itemset plus member i
//
// A frame does not copy its rows. It has a mask, the transactions that hold its itemset, over the rows of
// an ancestor, until so few transactions matter that squeezing them into new rows pays.

#include "deep/projection.h"
#include "common/tile.h"

#define ALL 0
#define CLOSED 1
#define MAXIMAL 2
#ifndef TARGET
#define TARGET ALL
#endif
#ifndef LISTING
#define LISTING 1  // 0: only count the itemsets of each length
#endif
#define CONDENSED (TARGET != ALL)
#define FOLDS(columns) (CONDENSED ? (columns) + TILE : 1)  // all members have the same folded count; guards differ

#define MAX_OPTIONAL 8  // in a listed family, which is then at most 256 lines
#define TALLY_REQUIRED 32
#define TALLY_OPTIONAL 64

typedef struct Frame {
    __global struct Frame *parent;
    __global uchar *top;  // the arena is free from here
    const __global word *rows;
    __global word *mask;
    __global uint *path;           // the itemset, each item as its number * 2 + optional; in rising order if listed
    __global uint *items, *slots;  // per column: its item, and where its row starts, in words
    __global count_t *counts;      // per column: the count of the itemset plus that item
    __global count_t *panel;       // the counts of children panel_first .. panel_end-1 with every column
    __global uint *folded;         // per column: its transactions that were left out because they hold every member
    uint words, size, guards, stride;
    uint next, end;  // the children that this team has yet to open
    uint panel_first, panel_end;
    uint path_size, optional, depth;
} Frame;

// What the host asks for, and the room that each team has. Sizes are in elements unless they say bytes.
typedef struct {
    ulong min_count, arena_bytes, quota;
    uint shortest, longest;
    uint most_columns, most_lanes;  // of any projection
    uint task_count, task_size, stack_size, family_room, item_room, unused;
} Request;

typedef struct {
    Request request;
    __global Frame *frame;
    __global uchar *arena, *arena_end;
    __global uint *path;     // the itemset of the child being opened
    __global uint *leaf;     // and one below it
    __global uint *picked;   // the parent's columns that a new frame keeps
    __global count_t *keys;  // and their counts
    __global word *kept, *common;
    const __global word *shifts;
    const __global uint *task;
    __global uint *family_sizes, *family_items;
    __global count_t *family_counts;
    ulong work, next_poll;
    uint families, items, kept_count, common_count;
    bool pushed, examined, squeezing, advanced, done;
    uint tally[LISTING ? 1 : TALLY_REQUIRED * TALLY_OPTIONAL];
} Search;

// Columns and items are handled in runs: a vector on a CPU, and one at a time on a GPU, whose members are scalar.
#if LANES == 8
#define RUN 16u
#if WIDE
typedef ulong16 count_run __attribute__((aligned(8)));
#else
typedef uint16 count_run __attribute__((aligned(4)));
#endif
typedef uint16 uint_run __attribute__((aligned(4)));
#define PLACES (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define truth(comparison) as_uint16(convert_int16(comparison))  // all ones where it holds
#define places_where(comparison) true_lanes(convert_int16(comparison))
#define moved_up(first, run) (uint16)(first, run.s012, run.s3456, run.s789abcde)
#define last_of(run) run.sf
#else
#define RUN 1u
typedef count_t count_run;
typedef uint uint_run;
#define PLACES 0u
#define truth(comparison) (-(uint)(comparison))
#define places_where(comparison) (uint)(comparison)
#define moved_up(first, run) first
#define last_of(run) run
#endif
#define counts_at(at) (*(const __global count_run *)(at))
#define uints_at(at) (*(__global uint_run *)(at))

// Take whole cache lines from an arena.
INLINE __global void *take(__global uchar **top, ulong bytes)
{
    __global uchar *start = *top;
    *top += (bytes + 63) & ~63UL;
    return start;
}

// Copy an itemset of `size` items with one more. Listed itemsets stay sorted, at the cost of a few vector operations.
// Others need no copy, as all frames then share one path, like a stack.
INLINE void add_item(__global uint *target, const __global uint *source, uint size, uint item)
{
    if (!LISTING) {
        target[size] = item;
        return;
    }
    uint before = 0;
    for (uint i = 0; i <= size; i += RUN) {
        const uint_run old = PLACES + i < size ? uints_at(source + i) : NONE;
        uints_at(target + i) = min(old, max(moved_up(before, old), (uint_run)item));
        before = last_of(old);
    }
}

// Report a family: the path's required items, with any subset of its optional ones. All have the same count.
INLINE void emit(SHARED Search *s, const __global uint *path, uint size, uint optional, count_t count)
{
    const uint required = size - optional;
    if (size < s->request.shortest || required > s->request.longest) return;
    if (!LISTING && required < TALLY_REQUIRED && optional < TALLY_OPTIONAL) {
        s->tally[required * TALLY_OPTIONAL + optional]++;
        return;
    }
    for (uint i = 0; i < size; i += RUN) uints_at(s->family_items + s->items + i) = uints_at(path + i);
    s->items += size;
    s->family_sizes[s->families] = size;
    s->family_counts[s->families++] = count;
}
