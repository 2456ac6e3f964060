// The transactions of a new frame: its mask over its parent's rows or, where that pays, squeezed rows of its own.

#include "deep/node.h"

#ifndef SQUEEZE_GAIN
#define SQUEEZE_GAIN 2  // times shorter that rows must become
#endif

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
        kept += ones(s->kept[w] = f->mask[w] & (CONDENSED ? once : twice) & ~always);
        common += ones(s->common[w] = always);
    }
    (void)team_add(&s->kept_count, (uint)lane_sum(kept));
    (void)team_add(&s->common_count, (uint)lane_sum(common));
}

// Leader: act on what make_mask found.
INLINE void plan_frame(SHARED Search *s)
{
    __global Frame *f = s->frame;
    s->work += f->size * (f->size / 256 + f->words / 4);
    const uint all_together = TARGET == MAXIMAL ? s->common_count + f->folded[f->guards] : 0;
    if (all_together >= s->request.min_count) {
        // Only the one itemset of all the members can be maximal.
        for (uint k = f->guards + 1; k < f->size; k++) add_item(f->path, f->path, f->path_size++, f->items[k] * 2);
        for (uint w = 0; w < f->words; w++) f->mask[w] = s->common[w];
        f->counts[f->guards] = all_together;
        f->size = f->end = f->guards + 1;
        return;
    }
    const uint words = s->kept_count / (64 * LANES) + 1;
    const ulong bytes = (ulong)f->size * words * sizeof(word);
    // Half of the arena is left for frames, which unlike these rows cannot be done without.
    const bool fits = 2 * (f->top - s->arena + bytes + 64) < (ulong)(s->arena_end - s->arena);
    if (f->size >= SQUEEZE_MEMBERS && SQUEEZE_GAIN * words <= f->words && fits) {
        __global uchar *top = f->top;
        s->squeezing = true;
        s->work += f->size * f->words;
        f->rows = take(&top, bytes);
        f->top = top;
        f->words = words;
        if (!CONDENSED) f->folded[0] += s->common_count;
    }
}

// Team: get ready to give a frame rows of its own. Until they are filled, `picked` holds the slots of the old ones.
INLINE void begin_squeeze(SHARED Search *s)
{
    __global Frame *f = s->frame;
    __global word *rows = (__global word *)f->rows;
    TEAM_FOR(w, 0, f->words) f->mask[w] = ~(word)0;
    TEAM_FOR(column, 0, f->size) {
        const __global word *old = f->parent->rows + f->slots[column];
        if (CONDENSED && s->common_count) {
            word folded = 0;
            for (uint w = 0; w < f->parent->words; w++) folded += ones(old[w] & s->common[w]);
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
    const uint old_words = s->frame->parent->words, end = part_start(old_words, MEMBER + 1, GROUP);
    uint before = 0;
    for (uint other = 0; writing && other < MEMBER; other++) before += s->of_run[other].x;
    for (uint w = part_start(old_words, MEMBER, GROUP); w < end; w++) {
        const uint kept = lane_sum(ones(s->kept[w])), skipped = -before % 64;
        if (writing && skipped < kept) s->sources[ceil_div(before, 64)] = 64 * w + skipped;
        before += kept;
    }
    if (!writing) s->of_run[MEMBER].x = before;
}

// Team: fill the new rows with the kept transactions, a few rows at a time. A GPU's work-item makes a word of each.
INLINE void squeeze_rows(SHARED Search *s)
{
    const __global Frame *f = s->frame;
    const __global ulong *keep = (const __global ulong *)s->kept;
    const uint size = f->size, words = f->words, old_lanes = f->parent->words * LANES, shares = GROUP == 1 ? 1 : words;
    TEAM_FOR(task, 0, ceil_div(size, SQUEEZED) * shares) {
        const __global ulong *sources[SQUEEZED];
        __global ulong *targets[SQUEEZED];
        UNROLL for (uint r = 0; r < SQUEEZED; r++) {
            const uint column = min(task / shares * SQUEEZED + r, size - 1);
            sources[r] = (const __global ulong *)(f->parent->rows + s->picked[column]);
            targets[r] = (__global ulong *)(f->rows + column * words) + task % shares;
        }
#if GROUP == 1
        squeeze(sources, keep, old_lanes, targets, 0);
#else
        const uint first = 64 * (task % words) < s->kept_count ? s->sources[task % words] : 64 * old_lanes;
        squeeze_one_lane(sources, keep, first, old_lanes, targets);
#endif
    }
}
