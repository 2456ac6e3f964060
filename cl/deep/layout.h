// What the host and the kernels of the deep search must agree on. The host reads the numbers and the structs from
// this file (oclfim/search/deep/layout.py), so numbers are plain, and fields are of type uint or ulong.

// Targets.
#define ALL 0
#define CLOSED 1
#define MAXIMAL 2
#define GENERATORS 3

// Ways of counting.
#define PLAIN_COUNTS 0     // every transaction has the weight 1
#define WEIGHTED_COUNTS 1  // see count.h
#define WIDE_COUNTS 2      // the same, and counts may pass 32 bits

#define SQUEEZED 4         // rows that one work-item squeezes together, which share the bookkeeping
#define RUN_SLACK 16       // elements past an array's end that a whole run of columns or items may read or write
#define MOST_FAMILIES 64   // that opening one child can report
#define MOST_SPARE 2       // times its own rows, that a projection may take if it is gathered late
#define PLACED_BITS 30     // no min count there is above 2^this; see project.h
#define TALLY_REQUIRED 32  // the table of counted families has a cell for each number of required items below this,
#define TALLY_OPTIONAL 64  // and each number of optional ones below this; other families are listed

// A projection: the transactions that hold one prefix item, as a small bitmap of its own.
//
//   guards    rarer items that are frequent with the prefix   | w0 w1 ...    Only closed and maximal
//   prefix    its own row: a bit for every transaction        | w0 w1 ...    searches have guards.
//   members   more frequent items that are frequent with it   | w0 w1 ...
//
// In a batch that is gathered late (project.h), the lanes are a table of occurrences, where the prefix has its own from
// `rows_at` on. There is an item for each row of that table, and there are no slots or counts.
typedef struct {
    ulong min_count;
    uint rows_at, width;  // in lanes; a width is a whole number of words, with at least one bit to spare
    uint items_at, size;  // of its rows' items and counts
    uint guards;
    uint shifts_at;    // where each lane's weight is, as a shift; see count.h
    uint plain_lanes;  // the first so many have the shift 0
    uint prefix, transactions;  // its row, and how many hold it; 0 unless it is gathered late
} Projection;

// What the host asks of one launch, and the room that each team has. Sizes are in elements unless they say bytes.
typedef struct {
    ulong arena_bytes;  // any size is safe: only the kernel knows how it is laid out, and it says if it is too small
    uint quota;         // of work; at most 2^27, so that no cell of a team's tally can overflow
    uint first_poll;    // the work after which a team first looks for idle teams
    uint shortest, longest;
    uint most_columns, most_lanes;  // of any projection
    uint shift_count;               // every lane's shift is below this
    uint line_size;                 // of each item's line of ancestors; 0 without a hierarchy
    uint whole_width;               // for generators: the lanes in each item's row of all the transactions
    uint row_count, most_gathered;  // if gathered late: the table's rows, and the lanes of the largest projection
    uint task_count, task_size, stack_size;
    uint family_room, item_room;  // at least MOST_FAMILIES of the longest family
} Request;

// What the teams of a launch share. The host starts it as zeros.
typedef struct {
    uint tasks_taken;
    uint teams_stopped;
    uint most_frames;   // on any team's stack
    uint out_of_room;   // an arena or a stack was too small: nothing of this launch counts, and it must be run again
    uint failed_check;  // in a CHECKED build: the line of the pasted source whose check failed
} Progress;

// What one team has done.
typedef struct {
    uint families, items;  // that it has listed
    uint work;
} Report;
