// A count whose answer the host knows, queued behind each chunk's kernels. If a driver loses a copy or a launch, or
// calls a queue finished too early, the pass then fails and does not give a wrong answer.

#include "common/chunk.h"

// Add the transactions of the chunk's first row to a 64-bit total. A TID counts if it is above the one before.
KERNEL count_first_row(CHUNK, __global uint *total)
{
    const Span span = spans[0];
    uint found = 0;
    if (is_bitmap(span, width)) {
        TEAM_FOR(w, 0, width) found += ones64(bitmaps[span.start + w]);
    } else {
        TEAM_FOR(i, span.start, span.start + span.count) found += i == span.start || tid_values[i - 1] < tid_values[i];
    }
    add_to_shared_total(total, found);
}
