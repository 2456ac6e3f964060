// The transactions of a new frame: its mask over its parent's rows or, where that pays, squeezed rows of its own.

#include "deep/node.h"

#ifndef SQUEEZE_GAIN
#define SQUEEZE_GAIN 2  // times shorter that rows must become
#endif

// Until `place_shifts` adds them up, kept_before[shift + 1] is the number of kept transactions with a shift above 0.
INLINE void count_by_shift(SHARED Search *s, word kept, word shifts)
{
    const union { word all; ulong each[LANES]; } numbers = {kept}, own = {shifts};
    UNROLL for (uint lane = 0; lane < LANES; lane++)
        if (GROUP == 1 || numbers.each[lane])
            (void)team_add(s->kept_before + own.each[lane] + 1, (uint)numbers.each[lane]);
}

// Team: make a new frame's mask. If it is worth examining, also find the transactions that hold every member,
// and those that must be kept because they tell some itemsets below it from others.
INLINE void make_mask(SHARED Search *s)
{
    __global Frame *f = s->frame;
    const __global Frame *parent = f->parent;
    const __global word *own = f->rows + parent->slots[parent->next - 1];
    TEAM_FOR(w, 0, f->words) f->mask[w] = parent->mask[w] & own[w];
    if (!s->examined) return;
    CHECK(s, f->words * LANES <= s->request.most_lanes);
    word kept = 0, common = 0;
    TEAM_FOR(w, 0, f->words) {
        word once = 0, twice = 0, always = f->mask[w];
        for (uint k = f->guards; k < f->size; k++) {
            const word bits = f->rows[parent->slots[s->picked[k]] + w];
            twice |= once & bits;
            once |= bits;
            always &= bits;
        }
        const word own_kept = ones(s->kept[w] = f->mask[w] & (CONDENSED ? once : twice) & ~always);
        if (WEIGHTED && w >= f->plain_words && may_squeeze(f)) count_by_shift(s, own_kept, f->shifts[w]);
        kept += own_kept;
        common += weight_of(f, s->common[w] = always, w);
    }
    (void)team_add(&s->kept_count, (uint)lane_sum(kept));
    team_add_count(s->common_weight, lane_sum(common));
}

// Leader: give each shift its lanes in squeezed rows, and return the columns up to the last kept transaction.
INLINE uint place_shifts(SHARED Search *s)
{
    uint plain = s->kept_count, columns = 0;
    for (uint shift = 1; shift < s->request.shift_count; shift++) plain -= s->kept_before[shift + 1];
    s->kept_before[1] = plain;
    for (uint shift = 0; shift < s->request.shift_count; shift++) {
        const uint kept = s->kept_before[shift + 1];
        s->first_lane[shift] = ceil_div(columns, 64);
        s->kept_before[shift + 1] += s->kept_before[shift];
        if (kept) columns = 64 * s->first_lane[shift] + kept;
    }
    return columns;
}

// Leader: act on what make_mask found.
INLINE void plan_frame(SHARED Search *s)
{
    __global Frame *f = s->frame;
    s->work += f->size * (f->size / 256 + f->words / 4);
    const count_t common = count_of_halves(s->common_weight);
    const count_t all_together = TARGET == MAXIMAL ? common + f->folded[f->guards] : 0;
    if (TARGET == MAXIMAL && all_together >= s->min_count) {
        // Only the one itemset of all the members can be maximal.
        for (uint k = f->guards + 1; k < f->size; k++) add_item(f->path, f->path, f->path_size++, f->items[k] * 2);
        for (uint w = 0; w < f->words; w++) f->mask[w] = s->common[w];
        f->counts[f->guards] = all_together;
        f->size = f->end = f->guards + 1;
        return;
    }
    if (!may_squeeze(f)) return;
    s->kept_columns = WEIGHTED ? place_shifts(s) : s->kept_count;
    const uint words = s->kept_columns / (64 * LANES) + 1;
    const ulong bytes = (ulong)(f->size + WEIGHTED) * words * sizeof(word);
    if (SQUEEZE_GAIN * words <= f->words && has_spare_room(s, bytes)) {
        __global uchar *top = f->top;
        s->squeezing = true;
        s->work += f->size * f->words;
        f->rows = take(&top, bytes);
        f->top = top;
        f->words = words;
        if (HAS_HALVES) f->full_words = words - (s->kept_columns % (64 * LANES) <= 32 * LANES);
        if (WEIGHTED) {
            f->shifts = f->rows + f->size * words;
            f->plain_words = s->kept_before[1] == s->kept_count ? words : s->first_lane[1] / LANES;
        }
        if (!CONDENSED) f->folded[0] += common;
    }
}

// Team: get ready to give a frame rows of its own. Until they are filled, `picked` holds the slots of the old ones.
INLINE void begin_squeeze(SHARED Search *s)
{
    __global Frame *f = s->frame;
    __global word *rows = (__global word *)f->rows;
    TEAM_FOR(w, 0, f->words) f->mask[w] = ~(word)0;
    uint shift = 0;
    TEAM_FOR(lane, 0, WEIGHTED ? f->words * LANES : 0) {
        while (shift + 1 < s->request.shift_count && s->first_lane[shift + 1] <= lane) shift++;
        ((__global ulong *)f->shifts)[lane] = shift;
    }
    TEAM_FOR(column, 0, f->size) {
        const __global word *old = f->parent->rows + f->slots[column];
        if (CONDENSED && count_of_halves(s->common_weight)) {
            word folded = 0;
            for (uint w = 0; w < f->parent->words; w++) folded += weight_of(f->parent, old[w] & s->common[w], w);
            f->folded[column] += lane_sum(folded);
        }
        if (GROUP == 1) rows[(column + 1) * f->words - 1] = 0;
        s->picked[column] = f->slots[column];
        f->slots[column] = column * f->words;
    }
}

// Team of a GPU, twice over like pick_run: find the kept transaction that starts each word of the new rows.
INLINE void find_sources(SHARED Search *s, bool writing)
{
    const uint old_words = s->frame->parent->words, end = part_start(old_words, WORK_ITEM + 1, GROUP);
    uint before = 0;
    for (uint other = 0; writing && other < WORK_ITEM; other++) before += s->of_run[other].x;
    for (uint w = part_start(old_words, WORK_ITEM, GROUP); w < end; w++) {
        const uint shift = WEIGHTED && writing ? lane_sum(s->frame->parent->shifts[w]) : 0;
        const uint column = WEIGHTED && writing ? 64 * s->first_lane[shift] + before - s->kept_before[shift] : before;
        const uint kept = lane_sum(ones(s->kept[w])), skipped = -column % 64;
        if (writing && skipped < kept) s->sources[ceil_div(column, 64)] = 64 * w + skipped;
        before += kept;
    }
    if (!writing) s->of_run[WORK_ITEM].x = before;
}

// Team: fill the new rows with the kept transactions, a few rows at a time. A CPU takes the old lanes
// start <= w < end, and puts them from `first_column` on. A GPU's work-item makes a word of each row.
INLINE void squeeze_lanes(SHARED Search *s, uint start, uint end, uint first_column)
{
    const __global Frame *f = s->frame;
    const __global ulong *keep = (const __global ulong *)s->kept;
    const uint size = f->size, words = f->words, shares = GROUP == 1 ? 1 : words;
    TEAM_FOR(task, 0, ceil_div(size, SQUEEZED) * shares) {
        const __global ulong *sources[SQUEEZED];
        __global ulong *targets[SQUEEZED];
        UNROLL for (uint r = 0; r < SQUEEZED; r++) {
            const uint column = min(task / shares * SQUEEZED + r, size - 1);
            sources[r] = (const __global ulong *)(f->parent->rows + s->picked[column]);
            targets[r] = (__global ulong *)(f->rows + column * words) + task % shares;
        }
#if GROUP == 1
        squeeze(sources, keep, start, end, targets, first_column);
#else
        const uint first = 64 * (task % words) < s->kept_columns ? s->sources[task % words] : 64 * end;
        squeeze_one_lane(sources, keep, first, end, WEIGHTED ? f->parent->shifts : 0, targets);
#endif
    }
}

INLINE void squeeze_rows(SHARED Search *s)
{
    const __global Frame *old = s->frame->parent;
#if WEIGHTED && GROUP == 1
    const __global ulong *shifts = (const __global ulong *)old->shifts;
    for (uint start = 0, end = 0; start < old->words * LANES; start = end) {
        const uint shift = shifts[start];
        while (end < old->words * LANES && shifts[end] == shift) end++;
        if (s->kept_before[shift] < s->kept_before[shift + 1]) squeeze_lanes(s, start, end, 64 * s->first_lane[shift]);
    }
#else
    squeeze_lanes(s, 0, old->words * LANES, 0);
#endif
}
