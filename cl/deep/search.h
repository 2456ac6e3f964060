// The state of one team's depth-first search, and how it reports what it finds.
//
// A frame is a node of the search: an itemset, and the columns that can still extend it.
//
//   columns   0 .. guards-1       items that earlier branches cover; only closed and maximal searches have them
//             guards .. size-1    members, by rising count; child i is the itemset plus member i
//
// A frame does not copy its rows. It has a mask, the transactions that hold its itemset, over the rows of
// an ancestor, until so few transactions matter that squeezing them into new rows pays.
//
// Invariants:
// - A task names a frame by the places of its ancestors among the members. So a frame's members and their order depend
//   on counts alone, and never on the device's shape, its arena, or whether rows were squeezed or merged. Its guards
//   may differ, by those that can cover nothing.
// - Frames lie in the team's arena like a stack. Nothing is written there before `take` has found room for it.
// - Only the leader changes a Search or the fields of a Frame, but for the sums that say `team_add`.

#include "deep/count.h"
#include "deep/squeeze.h"

#ifndef TARGET
#define TARGET ALL
#endif
#ifndef LISTING
#define LISTING 1  // 0: only count the itemsets of each length
#endif
#define CONDENSED (TARGET == CLOSED || TARGET == MAXIMAL)
#define FOLDS(columns) (CONDENSED ? (columns) + TILE : 1)  // all members have the same folded count; guards differ

#define SHIFTS (WIDE ? 64 : WEIGHTED ? 32 : 1)

#define STACK_SIZE(frames) (2 + 2 * (frames))  // see deep.cl
#define MAX_OPTIONAL 8  // in a listed family, which is then at most 256 lines

// Leaves. A team of one finishes them as it opens them. A GPU's team counts thousands of subsets at once.
#define HAS_LEAVES (TARGET == ALL ? TILES_ARE_VECTORS : TARGET != MAXIMAL && GROUP == 1)
#define SMALL_LEAF (LISTING || GROUP > 1 ? 4 : 6)  // members; at most 6, for MOST_FAMILIES
#define LARGEST_LEAF (LISTING || GROUP == 1 ? SMALL_LEAF : 14)
#define LEAF_ROOM (LARGEST_LEAF < 6 ? 6 : LARGEST_LEAF)

#define HAS_CUBES (GROUP == 1 && LANES == 8 && !WIDE && TARGET != GENERATORS)

#define ADDED_AT_ONCE 248  // signatures; see sparse.h. Their sums must fit in a byte
#define GATHERS_LATE (GROUP == 1 && !WIDE)  // see project.h

// Work is counted in words of a tile. A GPU's leader is slow, and its team stands still meanwhile.
#define LEADER_WORK(steps) ((steps) * (GROUP == 1 ? 1 : 2 * GROUP))

#ifndef CHECKED
#define CHECKED 0  // 1: check the bounds of arrays, and report the line that fails
#endif
#define CHECK(s, condition) \
    (CHECKED && !(condition) ? (void)atomic_max(&(s)->progress->failed_check, __LINE__) : (void)0)

typedef struct Frame {
    __global struct Frame *parent;
    __global uchar *top;  // the arena is free from here
    const __global word *rows;
    __global word *mask;
    const __global word *shifts;   // if WEIGHTED
    __global ulong *signatures;    // 0 unless it is counted by them; see sparse.h
    __global uint *path;           // the itemset, each item as its number * 2 + optional; in rising order if listed
    __global uint *items, *slots;  // per column: its item, and where its row starts, in words
    __global count_t *counts;      // per column: the count of the itemset plus that item
    __global count_t *panel;       // the counts of children panel_first .. panel_end-1 with every column
    __global uint *origins;        // per column, for generators: its column in the projection
    __global count_t *folded;      // per column: its transactions that were left out because they hold every member
    ulong doubtful;                // for generators: the places of the itemset that its children need witnesses for
    uint words, plain_words, size, guards, stride;
    uint full_words;  // all, or all but a last one whose second half is empty
    uint next, end;  // the children that this team has yet to open
    uint panel_first, panel_end;
    uint path_size, optional, depth;
} Frame;

// What a child makes of its parent's columns.
typedef struct {
    uint size, guards;  // of `picked`
    uint aside;         // perfect extensions, which go on the path instead
    bool covered;       // a guard occurs wherever the child does, so its closed supersets are all in another branch
} Picks;

// A child with so few members that the count of every subset of them is worked out, without frames.
typedef struct {
    uint guards, members;  // of the Search's `picked`; no members when there is no leaf to finish
    uint slot, member_slots[LEAF_ROOM];
    uint path_size, optional;
} Leaf;

// The projection that a team has gathered for itself.
typedef struct {
    uint projection;
    __global uint *counters;  // for each row of the table of occurrences; all zero between projections
    __global uint *candidates, *items, *slots, *counts;
    __global ulong *lanes;
    __global ushort *columns;  // if WEIGHTED: of each transaction
    __global ulong *shifts;    // and of each lane
    uint plain_lanes;
} Gathered;

typedef struct {
    Request request;
    __global Progress *progress;
    __global Frame *frame;  // the innermost
    __global uchar *arena, *arena_end;
    __global uint *path;       // the itemset of the child being opened
    __global uint *leaf_path;  // and one below it
    __global uint *picked;     // the parent's columns that a new frame keeps; while it is squeezed, its old slots
    __global count_t *keys;    // and their counts
    __global word *kept;       // of a new frame's transactions, those that tell some itemsets below it from others
    __global word *common;     // and those that hold every member
    __global uint *listed;     // on a CPU: a child's signatures that are yet to be added up
    __global uint *sources;    // on a GPU: for each word of squeezed rows, the first bit of the old ones that it takes
    __global uint *perfect;    // on a GPU: the perfect extensions that the team has picked
    __global uint *lineage;    // for generators: the origin of each item of the child being opened, as they were added
    const __global word *whole;      // for generators: each item's row of all the transactions
    const __global uint *ancestors;  // each item's line of them, padded with NONE
    const __global uint *task;  // while the team is on its way to the task's frame
    __global uint *family_sizes, *family_items;
    __global count_t *family_counts;
    ulong work, next_poll, task_began;
    ulong doubtful;     // of the child being opened
    count_t min_count;  // of the projection
    uint families, items;
    uint kept_count, common_weight[2];
    uint kept_columns;  // that the kept transactions take in squeezed rows, where each shift starts a new lane
    uint kept_before[SHIFTS + 1], first_lane[SHIFTS];  // per shift: kept transactions with a lower one, and its place
#if GATHERS_LATE
    Gathered gathered;
#endif
    Leaf leaf;
    Picks picks;
    bool picking;    // the team is to pick the next child's columns, or has just done so
    bool pushed;     // there is a new frame to fill in
    bool examined;   // whose `kept` and `common` are wanted
    bool squeezing;  // and whose rows are to be squeezed
    bool counting;   // the innermost frame has a new panel to count
    bool advanced;   // this launch has opened a child that no launch had, so it may stop
    bool done;
    uint4 of_run[GROUP];  // what each work-item has found in its run of columns or words
    uint leaf_counts[GROUP == 1 ? 1 : GROUP / 2 * CELLS];  // all zero between leaves
    uint tally[LISTING ? 1 : TALLY_REQUIRED * TALLY_OPTIONAL];
} Search;

// Columns and items are handled in runs: a vector on a CPU, and one at a time on a GPU.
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
#define moved_up(first, run) (uint16)(first, run.s012, run.s3456, run.s789abcde)
#define last_of(run) run.sf
#else
#define RUN 1u
typedef count_t count_run;
typedef uint uint_run;
#define PLACES 0u
#define truth(comparison) (-(uint)(comparison))
#define moved_up(first, run) first
#define last_of(run) run
#endif
#define counts_at(at) (*(const __global count_run *)(at))
#define uints_at(at) (*(__global uint_run *)(at))

INLINE bool has_kin(SHARED Search *s) { return TARGET == ALL && s->request.line_size; }

// Whether one of two items is the other's ancestor in a hierarchy, so that no itemset may hold both.
INLINE bool are_kin(SHARED Search *s, uint a, uint b)
{
    const uint size = s->request.line_size;
    bool kin = false;
    for (uint k = 0; k < size; k++) kin |= s->ancestors[a * size + k] == b || s->ancestors[b * size + k] == a;
    return kin;
}

// The transactions of word w that hold the frame's itemset and one of its columns.
INLINE word holding_child(const __global Frame *f, uint child, uint w)
{
    return f->mask[w] & f->rows[f->slots[child] + w];
}

INLINE count_t folded_with(const __global Frame *f, uint column)
{
    return f->folded[CONDENSED && f->depth ? column : 0];
}

INLINE word weight_of(const __global Frame *f, word bits, uint w)
{
    return WEIGHTED ? ones(bits) << f->shifts[w] : ones(bits);
}

// A tile counts the words below `end_of_plain` as they are, and shifts those from `first_shifted` on.
INLINE uint first_shifted(const __global Frame *f, uint first) { return SPARES_SHIFTS ? f->plain_words : first; }
INLINE uint end_of_full(const __global Frame *f) { return HAS_HALVES ? f->full_words : f->words; }

INLINE uint end_of_plain(const __global Frame *f)
{
    return SPARES_SHIFTS ? min(f->plain_words, end_of_full(f)) : WEIGHTED ? 0 : end_of_full(f);
}

// Take whole cache lines from an arena. The caller must ask `has_room` before it writes to them.
INLINE __global void *take(__global uchar **top, ulong bytes)
{
    __global uchar *start = *top;
    *top += (bytes + 63) & ~63UL;
    return start;
}

// End the launch if something does not fit.
INLINE bool has_room(SHARED Search *s, bool fits)
{
    if (!fits) atomic_inc(&s->progress->out_of_room), s->done = true;
    return fits;
}

// Whether the innermost frame may take so many bytes for rows that only make the search faster. Half of the arena is
// left for frames, which cannot be done without.
INLINE bool has_spare_room(SHARED Search *s, ulong bytes)
{
    return 2 * (s->frame->top - s->arena + bytes + 64) < (ulong)(s->arena_end - s->arena);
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
    CHECK(s, s->families < s->request.family_room && s->items + size + RUN <= s->request.item_room);
    for (uint i = 0; i < size; i += RUN) uints_at(s->family_items + s->items + i) = uints_at(path + i);
    s->items += size;
    s->family_sizes[s->families] = size;
    s->family_counts[s->families++] = count;
}
