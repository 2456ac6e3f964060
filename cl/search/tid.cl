// APFMS: count candidates on the TID value table.
//
//   prefix block   walk its shortest list, and search its other rows   ->   the TIDs that hold the prefix
//   left itemset   search its last row for those TIDs                  ->   the TIDs that hold it
//   candidate      search its last row for those                       ->   its count
//
// The TIDs are sliced across the team's members, and their hits are added up on the device. Candidates come
// block by block, and with the same left itemset together, so each step's TIDs serve many of the next.

#include "common/chunk.h"
#include "common/tile.h"

#define SLICE (LANES == 8 ? 16 : 1)  // TIDs that one member searches for at a time

// The transactions that hold an itemset: a list if any of its rows is one, and else a bitmap.
typedef struct {
    union {
        word words[MAX_WIDTH / LANES];
        ushort tids[4 * MAX_WIDTH + SLICE];
    };
    uint count;
    bool listed;
} Holders;

// The lanes of a slice that lie within a list.
INLINE uint slice_mask(uint count, uint slice) { return (1u << min((uint)SLICE, count - SLICE * slice)) - 1; }

// Bit i is set when the row holds tids[i]. The searches take their steps together, so none waits for memory alone.
INLINE uint found_in(CHUNK, Span span, const uint *tids)
{
    uint found = 0;
    if (is_bitmap(span, width)) {
        UNROLL for (uint i = 0; i < SLICE; i++)
            found |= (uint)(bitmaps[span.start + tids[i] / 64] >> tids[i] % 64 & 1) << i;
        return found;
    }
    const __global ushort *list = tid_values + span.start;
#if LANES == 8
    const uint16 wanted = vload16(0, tids);
    int16 hits = 0;
    if (span.count <= 64) {  // quicker to compare with all of a short list
        for (uint at = 0; at < span.count; at++) hits |= wanted == list[at];
        return true_lanes(hits);
    }
#define TIDS_AT(p)                                                                                           \
    (uint16)(list[p.s0], list[p.s1], list[p.s2], list[p.s3], list[p.s4], list[p.s5], list[p.s6], list[p.s7], \
             list[p.s8], list[p.s9], list[p.sa], list[p.sb], list[p.sc], list[p.sd], list[p.se], list[p.sf])
    uint16 places = 0;
    for (uint count = span.count; count > 1; count -= count / 2) {
        const uint16 probes = places + count / 2;
        places = TIDS_AT(probes) <= wanted ? probes : places;
    }
    return true_lanes(TIDS_AT(places) == wanted);
#else
    const uint at = tids_below(list, span.count, tids[0]);
    return at < span.count && list[at] == tids[0];
#endif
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

INLINE void keep_tids(SHARED Holders *holders, const uint *tids, uint wanted)
{
    UNROLL for (uint i = 0; i < SLICE; i++) team_append(holders->tids, &holders->count, tids[i], wanted >> i & 1);
}

INLINE void find_holders(CHUNK, const __global uint *rows, uint length, uint walked, SHARED Holders *holders)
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
    TEAM_FOR(slice, 0, ceil_div(span.count, SLICE)) {
        uint tids[SLICE], alive = slice_mask(span.count, slice);
        UNROLL for (uint i = 0; i < SLICE; i++)
            tids[i] = tid_values[span.start + min(SLICE * slice + i, span.count - 1)];
        for (uint k = 0; k < length && alive; k++)
            if (rows[k] != walked) alive &= found_in(bitmaps, tid_values, spans, width, spans[rows[k]], tids);
        keep_tids(holders, tids, alive);
    }
}

// Count this member's share of the holders that a row holds too. With `keep`, also put them in `kept`.
INLINE uint narrow(CHUNK, Span span, const SHARED Holders *holders, bool keep, SHARED Holders *kept)
{
    uint hits = 0;
    if (holders->listed) {
        TEAM_FOR(slice, 0, ceil_div(holders->count, SLICE)) {
            uint tids[SLICE];
            UNROLL for (uint i = 0; i < SLICE; i++) tids[i] = holders->tids[min(SLICE * slice + i, holders->count - 1)];
            const uint found =
                slice_mask(holders->count, slice) & found_in(bitmaps, tid_values, spans, width, span, tids);
            hits += ones64(found);
            if (keep) keep_tids(kept, tids, found);
        }
    } else if (is_bitmap(span, width)) {
        word sums = 0;
        TEAM_FOR(w, 0, width / LANES) {
            const word both = holders->words[w] & ((const __global word *)(bitmaps + span.start))[w];
            sums += ones(both);
            if (keep) kept->words[w] = both;
        }
        hits = lane_sum(sums);
    } else {
        TEAM_FOR(i, span.start, span.start + span.count) {
            const uint tid = tid_values[i], hit = ((const SHARED ulong *)holders->words)[tid / 64] >> tid % 64 & 1;
            hits += hit;
            if (keep) team_append(kept->tids, &kept->count, tid, hit);
        }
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
        if (new_prefix) find_holders(bitmaps, tid_values, spans, width, left, length - 1, walked, &of_prefix);
        team_sync();
        if (new_left) narrow(bitmaps, tid_values, spans, width, middle, &of_prefix, true, &of_left);
        team_sync();
        (void)team_add(&total, narrow(bitmaps, tid_values, spans, width, last, &of_left, false, &of_left));
        team_sync();
        if (LEADER) counts[c] += (count_t)total << shift;
    }
}
