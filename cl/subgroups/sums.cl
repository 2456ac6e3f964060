// Make the view that totals.h describes, and add up the exact totals of any subgroups.
//
// Every kernel works on lanes first_lane <= w < first_lane + lanes of one chunk. Itemsets are rows of a table, and
// name rows of the view. A number past the view's rows names a rare item, whose row is read from the chunk itself.

#include "common/chunk.h"
#include "common/tile.h"
#include "subgroups/totals.h"

#define LANE_OF(row, w) lane_of(bitmaps, tid_values, spans, width, view, stride, view_rows, first_lane, row, w)

INLINE ulong lane_of(CHUNK, const __global ulong *view, uint stride, uint view_rows, uint first_lane, uint row, uint w)
{
    if (row < view_rows) return view[row * stride + w];
    const Span span = spans[row - view_rows];
    const uint lane = first_lane + w;
    if (is_bitmap(span, width)) return bitmaps[span.start + lane];
    const __global ushort *tids = tid_values + span.start;
    ulong bits = 0;
    for (uint i = tids_below(tids, span.count, 64 * lane); i < span.count && tids[i] / 64 == lane; i++)
        bits |= 1UL << tids[i] % 64;
    return bits;
}

// Row r of the view is the union of rows parts[offsets[r]] up to parts[offsets[r + 1]] of `items`. That is how bins
// become a range such as age>=35. A scope with no parts holds every transaction.
KERNEL unite(VIEW, uint rows, const __global ulong *items, const __global uint *offsets, const __global uint *parts)
{
    for (uint row = TEAM; row < rows; row += TEAMS) {
        TEAM_FOR(w, 0, lanes / LANES) {
            word bits = row == SCOPE && offsets[1] == 0 ? ~(word)0 : (word)0;
            for (uint i = offsets[row]; i < offsets[row + 1]; i++)
                bits |= ((const __global word *)(items + parts[i] * stride))[w];
            ((__global word *)(view + row * stride))[w] = bits;
        }
    }
}

// The last rows of the view divide the scope: a transaction is in the stratum of the first itemset that holds it.
// A task is a word.
KERNEL stratify(uint tasks, CHUNK, VIEW, const __global uint *itemsets, uint length, uint strata)
{
    TAKE_TASK(w, tasks);
    __global word *rows = (__global word *)view;
    const uint pitch = stride / LANES;
    word left = rows[SCOPE * pitch + w];
    for (uint stratum = 0; stratum < strata; stratum++) {
        union { word all; ulong each[LANES]; } bits = {left};
        for (uint k = 0; k < length; k++) {
            const uint row = itemsets[stratum * length + k];
            if (row < view_rows) bits.all &= rows[row * pitch + w];
            for (uint lane = 0; row >= view_rows && lane < LANES; lane++)
                if (bits.each[lane]) bits.each[lane] &= LANE_OF(row, w * LANES + lane);
        }
        rows[(view_rows - strata + stratum) * pitch + w] = bits.all;
        left &= ~bits.all;
    }
}

#if NUMERIC
typedef struct {
    uint row, place, digit;  // the transactions of this row have this digit in this byte of their outcome
} Digit;

// Byte p of transaction t's outcome goes to bytes[64 * lanes * p + t], which start as zeros.
KERNEL spread_digits(CHUNK, uint first_lane, uint lanes, const __global Digit *digits, uint size, __global uchar *bytes)
{
    for (uint i = part_start(size, TEAM, TEAMS); i < part_start(size, TEAM + 1, TEAMS); i++) {
        const Digit own = digits[i];
        const Span span = spans[own.row];
        __global uchar *target = bytes + 64 * lanes * own.place;
        if (is_bitmap(span, width)) {
            TEAM_FOR(w, 0, lanes)
                for (ulong bits = bitmaps[span.start + first_lane + w]; bits; bits &= bits - 1)
                    target[64 * w + lowest_bit(bits)] = own.digit;
        } else {
            const Span part = span_within(tid_values, span, 64 * first_lane, 64 * (first_lane + lanes), 64 * width);
            TEAM_FOR(j, part.start, part.start + part.count) target[tid_values[j] - 64 * first_lane] = own.digit;
        }
    }
}

// Doubles times 2^exponent, rounded towards zero. Not every device has doubles. No result has over 61 bits, so a
// mantissa that starts at bit 62 need only be shifted down; and one too small to be normal is far below 1.
INLINE long4 fixed_point(ulong4 bits, int exponent)
{
    const long4 down = (long4)(1085 - exponent) - as_long4(bits >> 52 & 0x7ff);
    const ulong4 mantissa = bits << 12 >> 2 | 1UL << 62;
    const long4 size = down < 64 ? as_long4(mantissa >> as_ulong4(down)) : (long4)0;
    return as_long4(bits) < 0 ? -size : size;
}

// The outcome of each transaction, less the lowest of all; and terms[term][w], which bound those in each lane.
// In the place of COUNT is a mask, which is full if they are exact, as the lane has only one outcome.
KERNEL join_digits(uint tasks, VIEW, const __global uchar *bytes, int exponent, long lowest, SCALE,
                   __global ulong *values, __global ulong *terms)
{
    TAKE_TASK(w, tasks);
    const ulong scope = view[SCOPE * stride + w];
    ulong4 lows = ULONG_MAX, highs = 0;
    for (uint first = 0; first < 64; first += 4) {
        ulong4 bits = 0;
        UNROLL for (uint place = 0; place < 8; place++)
            bits |= convert_ulong4(*(const __global uchar4 *)(bytes + 64 * (lanes * place + w) + first)) << 8 * place;
        const ulong4 four = as_ulong4(fixed_point(bits, exponent) - lowest);
        const long4 in_scope = ((ulong4)(scope >> first) & (ulong4)(1, 2, 4, 8)) != 0;
        *(__global ulong4 *)(values + 64 * w + first) = four;
        lows = (in_scope & (four < lows)) ? four : lows;
        highs = (in_scope & (four > highs)) ? four : highs;
    }
    const ulong low = min(min(lows.x, lows.y), min(lows.z, lows.w));
    const ulong high = max(max(highs.x, highs.y), max(highs.z, highs.w));
    ulong own[TERMS] = {0};
    add_terms(own, scope ? low : 0, high, fine_bits, coarse_bits, centre);
    own[COUNT] = low == high ? ~0UL : 0;
    UNROLL for (uint term = 0; term < TERMS; term++) terms[term * stride + w] = own[term];
}
#endif

// Add the terms of the transactions that `bits` marks in lane w.
#if NUMERIC
#define ADD_LANE(bits, w)                                            \
    for (ulong left = (bits); left; left &= left - 1) {              \
        const ulong value = values[64 * (w) + lowest_bit(left)];     \
        add_terms(own, value, value, fine_bits, coarse_bits, centre); \
    }
#else
#define ADD_LANE(bits, w) (own[COUNT] += ones64(bits), own[LEAST] += ones64((bits) & view[POSITIVES * stride + (w)]))
#endif

// Add the exact terms of itemsets first <= i < end to totals[i][term]. An itemset with a rare item starts with one,
// and a short one is filled up with the scope.
KERNEL sum_itemsets(CHUNK, VIEW, uint shift, const __global ulong *values, const __global ulong *terms, SCALE,
                    const __global uint *itemsets, uint length, uint first, uint end, __global ulong *totals)
{
    SHARED ulong partial[GROUP * MOST_TERMS];
    const __global word *rows = (const __global word *)view;
    const uint pitch = stride / LANES, last = first + part_start(end - first, TEAM + 1, TEAMS);

    for (uint i = first + part_start(end - first, TEAM, TEAMS); i < last; i++) {
        const __global uint *itemset = itemsets + i * length;
        ulong own[MOST_TERMS] = {0};
        if (itemset[0] < view_rows) {
            word sums[MOST_TERMS] = {0};
            TEAM_FOR(w, 0, lanes / LANES) {
                word common = rows[SCOPE * pitch + w];
                for (uint k = 0; k < length; k++) common &= rows[itemset[k] * pitch + w];
#if NUMERIC
                if (!lanes_with_bits(common)) continue;
                // Outcomes are sorted and often repeat, so most lanes need only a count.
                const __global word *factors = (const __global word *)terms + w;
                const word alike = ones(common & factors[COUNT * pitch]) & 0xffffffffUL;
                sums[COUNT] += alike;
                UNROLL for (uint term = 1; term < TERMS; term++)
                    sums[term] += alike * (factors[term * pitch] & 0xffffffffUL);
                const union { word all; ulong each[LANES]; } rest = {common & ~factors[COUNT * pitch]};
                for (uint busy = lanes_with_bits(rest.all); busy; busy &= busy - 1)
                    ADD_LANE(rest.each[lowest_bit(busy)], w * LANES + lowest_bit(busy));
#else
                sums[COUNT] += ones(common);
                sums[LEAST] += ones(common & rows[POSITIVES * pitch + w]);
#endif
            }
            UNROLL for (uint term = 0; term < TERMS; term++) own[term] += lane_sum(sums[term]);
        } else {
            // Walk the rare item's TIDs. Where this chunk holds it as a bitmap, walk its lanes.
            const Span span = spans[itemset[0] - view_rows], every_lane = {0, lanes};
            if (GROUP == 1 && span.count == 0) continue;  // a larger team must reach its barriers
            const bool listed = !is_bitmap(span, width);
            const Span steps =
                listed ? span_within(tid_values, span, 64 * first_lane, 64 * (first_lane + lanes), 64 * width)
                       : every_lane;
            TEAM_FOR(step, steps.start, steps.start + steps.count) {
                const uint w = listed ? tid_values[step] / 64 - first_lane : step;
                ulong bits = listed ? 1UL << tid_values[step] % 64 : bitmaps[span.start + first_lane + w];
                bits &= view[SCOPE * stride + w];
                for (uint k = length - 1; k > 0 && bits; k--) bits &= LANE_OF(itemset[k], w);
                ADD_LANE(bits, w);
            }
        }
        add_team_sums(totals + (size_t)i * TERMS, own, TERMS, shift, partial);
    }
}
