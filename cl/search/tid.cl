// APFMS: count candidates on the TID value table.
//
//   prefix block   walk its shortest list, and search its other rows   ->   the TIDs that hold the prefix
//   left itemset   search its last row for those TIDs                  ->   the TIDs that hold it
//   candidate      search its last row for those                       ->   its count
//
// A team's work-items share the TIDs, and their hits are added up on the device. Candidates come
// block by block, and with the same left itemset together, so each step's TIDs serve many of the next.

#include "common/chunk.h"
#include "common/tile.h"

#define SEARCH_STEPS 12  // TIDs of a list that can be gone through in the time of one binary search

// The transactions that hold an itemset: a list if any of its rows is one, and else a bitmap.
typedef struct {
    union {
        word words[MAX_WIDTH / LANES];
        ushort tids[4 * MAX_WIDTH + 1];
    };
    uint count;
    bool listed;
} Holders;

INLINE bool holds(CHUNK, Span span, uint tid)
{
    if (is_bitmap(span, width)) return bitmaps[span.start + tid / 64] >> tid % 64 & 1;
    const __global ushort *list = tid_values + span.start;
    for (uint count = span.count; count > 1; count -= count / 2) list += list[count / 2] <= tid ? count / 2 : 0;
    return span.count && *list == tid;
}

// Count this work-item's share of a list's TIDs whose bits are set. With `keep`, also put them in the empty `kept`.
INLINE uint among_bits(const __global ushort *tid_values, Span span, const SHARED ulong *bits, bool keep,
                       SHARED Holders *kept)
{
    uint hits = 0;
    TEAM_FOR(i, span.start, span.start + span.count) {
        const uint tid = tid_values[i], hit = bits[tid / 64] >> tid % 64 & 1;
        if (keep && GROUP == 1) kept->tids[hits] = tid;
        else if (keep) team_append(kept->tids, &kept->count, tid, hit);
        hits += hit;
    }
    if (keep && GROUP == 1) kept->count = hits;
    return hits;
}

// Count this work-item's share of the first `count` listed holders that a row holds too. With `keep`, also put them in
// `kept`, which a team of one may pass as `holders` too. Its `marks` are all zero before and after.
INLINE uint narrow_list(CHUNK, Span span, const SHARED Holders *holders, uint count, bool keep, SHARED Holders *kept,
                        SHARED ulong *marks)
{
    uint hits = 0;
    if (GROUP == 1 && !is_bitmap(span, width) && span.count + 16 < SEARCH_STEPS * count) {
        ushort used[4 * MAX_WIDTH * (GROUP == 1) + 1];
        for (uint i = 0; i < count; i++) marks[used[i] = holders->tids[i] / 64] |= 1UL << holders->tids[i] % 64;
        hits = among_bits(tid_values, span, marks, keep, kept);
        for (uint i = 0; i < count; i++) marks[used[i]] = 0;
        return hits;
    }
    TEAM_FOR(i, 0, count) {
        const uint tid = holders->tids[i], hit = holds(bitmaps, tid_values, spans, width, span, tid);
        hits += hit;
        if (keep) team_append(kept->tids, &kept->count, tid, hit);
    }
    return hits;
}

// Without `shortest`, the walk takes the itemset's first list, as CSFPM does.
INLINE uint row_to_walk(const __global Span *spans, uint width, const __global uint *rows, uint length, bool shortest)
{
    uint best = NONE;
    for (uint k = 0; k < length; k++)
        if (!is_bitmap(spans[rows[k]], width) &&
            (best == NONE || (shortest && spans[rows[k]].count < spans[best].count)))
            best = rows[k];
    return best;
}

INLINE void find_holders(CHUNK, const __global uint *rows, uint length, uint walked, SHARED Holders *holders,
                         SHARED ulong *marks)
{
    if (walked == NONE) {
        TEAM_FOR(w, 0, width / LANES) {
            word common = ~(word)0;
            for (uint k = 0; k < length; k++) common &= ((const __global word *)(bitmaps + spans[rows[k]].start))[w];
            holders->words[w] = common;
        }
        return;
    }
    const Span span = spans[walked];
#if GROUP == 1
    // Row by row, as the list soon becomes short.
    for (uint i = 0; i < span.count; i++) holders->tids[i] = tid_values[span.start + i];
    holders->count = span.count;
    for (uint k = 0; k < length && holders->count; k++) {
        if (rows[k] == walked) continue;
        const uint count = holders->count;
        holders->count = 0;
        narrow_list(bitmaps, tid_values, spans, width, spans[rows[k]], holders, count, true, holders, marks);
    }
#else
    TEAM_FOR(i, span.start, span.start + span.count) {
        bool alive = true;
        for (uint k = 0; k < length && alive; k++)
            alive = rows[k] == walked || holds(bitmaps, tid_values, spans, width, spans[rows[k]], tid_values[i]);
        team_append(holders->tids, &holders->count, tid_values[i], alive);
    }
#endif
}

// Count this work-item's share of the holders that a row holds too. With `keep`, also put them in `kept`.
INLINE uint narrow(CHUNK, Span span, const SHARED Holders *holders, bool keep, SHARED Holders *kept,
                   SHARED ulong *marks)
{
    uint hits = 0;
    if (holders->listed) {
        hits = narrow_list(bitmaps, tid_values, spans, width, span, holders, holders->count, keep, kept, marks);
    } else if (is_bitmap(span, width)) {
        word sums = 0;
        TEAM_FOR(w, 0, width / LANES) {
            const word both = holders->words[w] & ((const __global word *)(bitmaps + span.start))[w];
            sums += ones(both);
            if (keep) kept->words[w] = both;
        }
        hits = lane_sum(sums);
    } else {
        hits = among_bits(tid_values, span, (const SHARED ulong *)holders->words, keep, kept);
    }
    return hits;
}

INLINE bool same_prefix(const __global uint *a, const __global uint *b, uint length)
{
    uint differences = 0;
    for (uint k = 0; k + 1 < length; k++) differences |= a[k] ^ b[k];
    return !differences;
}

// Add to the counts of candidates first <= c < end. Each is itemset pairs[c].x plus the last item of pairs[c].y.
KERNEL count_candidates(CHUNK, uint shift, const __global uint *itemsets, uint length, const __global uint2 *pairs,
                        uint first, uint end, uint shortest, __global count_t *counts)
{
    SHARED Holders of_prefix, of_left;
    SHARED uint total;
    SHARED ulong marks[GROUP == 1 ? MAX_WIDTH : 1];
    for (uint w = 0; w < width && GROUP == 1; w++) marks[w] = 0;
    const uint start = first + part_start(end - first, TEAM, TEAMS);
    const uint stop = first + part_start(end - first, TEAM + 1, TEAMS);
    for (uint c = start; c < stop; c++) {
        const __global uint *left = itemsets + pairs[c].x * length;
        const bool new_left = c == start || pairs[c - 1].x != pairs[c].x;
        const bool new_prefix =
            c == start || (new_left && !same_prefix(left, itemsets + pairs[c - 1].x * length, length));
        const uint walked = new_prefix ? row_to_walk(spans, width, left, length - 1, shortest) : NONE;
        const Span middle = spans[left[length - 1]], last = spans[itemsets[(pairs[c].y + 1) * length - 1]];
        if (LEADER) {
            total = 0;
            if (new_prefix) of_prefix.count = 0, of_prefix.listed = walked != NONE;
            if (new_left) of_left.count = 0, of_left.listed = of_prefix.listed || !is_bitmap(middle, width);
        }
        team_sync();
        if (new_prefix) find_holders(bitmaps, tid_values, spans, width, left, length - 1, walked, &of_prefix, marks);
        team_sync();
        if (new_left) narrow(bitmaps, tid_values, spans, width, middle, &of_prefix, true, &of_left, marks);
        team_sync();
        (void)team_add(&total, narrow(bitmaps, tid_values, spans, width, last, &of_left, false, &of_left, marks));
        team_sync();
        if (LEADER) counts[c] += (count_t)total << shift;
    }
}
