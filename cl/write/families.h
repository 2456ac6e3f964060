// Families of itemsets, and the pieces of their lines. The host makes every piece, so the kernels know no format.
//
//   line:    opening | label | label | ... | ending      Each label has its separator, and the ending overwrites
//                                                        the last one, which is `trim` bytes.
//   heap:    label and separator | ...                   label i begins at pieces[i]
//   frames:  an opening and an ending in `frame_heap`    one for each group and count; family f has frame_of[f]
//
// A family with n optional items has 2^n lines. Line k holds those that the bits of k select, the first item highest.
// The text of family f begins at starts[f].

#include "write/pen.h"

#define MAX_OPTIONAL 8  // as in cl/deep/search.h

typedef struct {
    uint opening, opening_size, ending, ending_size;
} Frame;

#define FAMILIES const __global long *offsets, const __global uint *items, const __global uchar *heap, \
                 const __global uint *pieces, uint trim, const __global uchar *frame_heap,        \
                 const __global Frame *frames, const __global uint *frame_of
#define FAMILY_NAMES offsets, items, heap, pieces, trim, frame_heap, frames, frame_of

// The bytes of an item's label, with its separator.
INLINE uint label_size(const __global uint *pieces, uint item) { return pieces[item / 2 + 1] - pieces[item / 2]; }

// Where a task's families begin, when those from `first` to before `end` are cut into parts of equal text.
INLINE uint first_family(const __global long *starts, uint first, uint end, uint task, uint tasks)
{
    const long place = starts[first] + (starts[end] - starts[first]) * task / tasks;
    return task == tasks ? end : run_at(starts, first, end, place);
}
