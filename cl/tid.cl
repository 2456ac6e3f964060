// APFMS: count candidates on the TID value table.
//
// A team takes a candidate and slices it across its members by TID value. Each member looks for its
// TIDs of the shortest list in the candidate's other rows, and the team adds the hits up on the device.

#include "chunk.h"
#include "tile.h"

INLINE bool holds(CHUNK, uint row, uint tid)
{
    const Span span = spans[row];
    if (is_bitmap(span, width)) return bitmaps[span.start + tid / 64] >> tid % 64 & 1;
    const uint at = tids_below(tid_values + span.start, span.count, tid);
    return at < span.count && tid_values[span.start + at] == tid;
}

// Item k of the candidate that joins two itemsets of a class.
INLINE uint item_of(const __global uint *itemsets, uint length, uint2 pair, uint k)
{
    return itemsets[k < length ? pair.x * length + k : pair.y * length + length - 1];
}

// Add to the counts of candidates first <= c < end. Without `shortest`, the walk takes the first list, as CSFPM does.
KERNEL count_candidates(CHUNK, uint shift, const __global uint *itemsets, uint length, const __global uint2 *pairs,
                        uint first, uint end, uint shortest, __global count_t *counts)
{
    SHARED uint total;
    const uint stop = first + part_start(end - first, TEAM + 1, TEAMS);
    for (uint c = first + part_start(end - first, TEAM, TEAMS); c < stop; c++) {
        const uint2 pair = pairs[c];
        Span walked = {0, NONE};
        uint walked_row = NONE, hits = 0;
        for (uint k = 0; k <= length; k++) {
            const uint row = item_of(itemsets, length, pair, k);
            if (!is_bitmap(spans[row], width) && (walked_row == NONE || (shortest && spans[row].count < walked.count))) {
                walked = spans[row];
                walked_row = row;
            }
        }

        if (walked_row == NONE) {  // every row is a bitmap, and its TIDs are checked a word at a time
            word sums = 0;
            TEAM_FOR(w, 0, width / LANES) {
                word common = ~(word)0;
                for (uint k = 0; k <= length; k++)
                    common &= ((const __global word *)(bitmaps + spans[item_of(itemsets, length, pair, k)].start))[w];
                sums += ones(common);
            }
            hits = lane_sum(sums);
        } else {
            TEAM_FOR(i, walked.start, walked.start + walked.count) {
                bool everywhere = true;
                for (uint k = 0; everywhere && k <= length; k++) {
                    const uint row = item_of(itemsets, length, pair, length - k);
                    everywhere = row == walked_row || holds(bitmaps, tid_values, spans, width, row, tid_values[i]);
                }
                hits += everywhere;
            }
        }

        if (LEADER) total = 0;
        team_sync();
        (void)team_add(&total, hits);
        team_sync();
        if (LEADER) counts[c] += (count_t)total << shift;
    }
}
