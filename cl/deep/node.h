// The work on one node of the depth-first search. The leader opens a child; the team prepares its frame.

#include "deep/search.h"

#ifndef LEAF_MEMBERS
#define LEAF_MEMBERS (LISTING ? 4 : 6)  // a node with no more members is finished at once, without frames
#endif
#ifndef SQUEEZE_MEMBERS
#define SQUEEZE_MEMBERS 10  // with fewer, too little search is left to repay squeezing the rows
#endif
#define LEAST_SHARE 8  // words of a tile that repay a member for adding its counts to the others'
#define MOST_FAMILIES (1 << LEAF_MEMBERS)  // that opening one child can report

// Append the columns first <= j < end whose count is frequent to `picked`. Up to `room` of those whose count is
// the child's own are perfect extensions, and go on the path instead. Returns how many did.
INLINE uint pick_columns(SHARED Search *s, const __global count_t *counts, uint first, uint end, count_t own, uint room,
                         uint path_size, uint *picked)
{
    uint aside = 0;
    for (uint j = first; j < end; j += RUN) {
        const count_run some = counts_at(counts + j);
        const uint valid = (1u << min(RUN, end - j)) - 1;
        uint frequent = valid & places_where(some >= (count_t)s->request.min_count);
        uint perfect = valid & places_where(some == own);
        for (; perfect && aside < room; perfect &= perfect - 1) {
            add_item(s->path, s->path, path_size + aside++, s->frame->items[j + lowest_bit(perfect)] * 2 + !CONDENSED);
            frequent &= ~(perfect & -perfect);
        }
        store_places(s->picked + *picked, j, frequent);
        *picked += ones64(frequent);
    }
    return aside;
}

// Count every subset of up to six members, sixteen to a tile, and report the frequent ones.
INLINE void finish_leaf(SHARED Search *s, uint child, uint members, uint path_size, uint optional)
{
    const __global Frame *f = s->frame;
    const __global word *own = f->rows + f->slots[child], *row[6];
    UNROLL for (uint k = 0; k < 6; k++) row[k] = f->rows + f->slots[s->picked[min(k, members - 1)]];
    uint counts[64];
    ulong frequent = 0;  // bit b: the subset whose members are the bits of b
    for (uint high = 0; high < ceil_div(1u << members, CELLS); high++) {
        if (high == 3 && !(frequent >> 16 & frequent >> 32 & 1)) break;
        const __global word *fifth = high & 1 ? row[4] : own, *sixth = high & 2 ? row[5] : own;
        sum_t sums[CELLS] = {0};
        for (uint w = 0; w < f->words; w++) {
            const word mask = f->mask[w] & own[w] & fifth[w] & sixth[w];
            const word left[TILE] = {mask, mask & row[2][w], mask & row[3][w], mask & row[2][w] & row[3][w]};
            const word right[TILE] = {~(word)0, row[0][w], row[1][w], row[0][w] & row[1][w]};
            UNROLL for (uint cell = 0; cell < CELLS; cell++)
                sums[cell] += shared_ones(left[cell / TILE], right[cell % TILE]);
        }
        const uint16 totals = tile_totals(sums) + f->folded[0];
        vstore16(totals, high, counts);
        frequent |= (ulong)true_lanes(totals >= (uint)s->request.min_count) << CELLS * high;
        s->work += f->words + 4;
    }
    frequent &= ~0UL >> (64 - (1u << members)) & ~1UL;

    const uint required = path_size - optional;
    if (!LISTING && required + 6 < TALLY_REQUIRED && optional < TALLY_OPTIONAL) {
        const ulong of_size[6] = {0x0000000100010116UL, 0x0001011601161668UL, 0x0116166816686880UL,
                                  0x1668688068808000UL, 0x6880800080000000UL, 0x8000000000000000UL};
        UNROLL for (uint k = 0; k < 6; k++)
            s->tally[(required + k + 1) * TALLY_OPTIONAL + optional] += ones64(frequent & of_size[k]);
        return;
    }
    for (; frequent; frequent &= frequent - 1) {
        const uint subset = lowest_bit(frequent);
        const __global uint *shorter = s->path;
        uint size = path_size;
        for (uint rest = subset; rest; rest &= rest - 1, shorter = s->leaf)
            add_item(s->leaf, shorter, size++, f->items[s->picked[lowest_bit(rest)]] * 2);
        emit(s, s->leaf, size, optional, counts[subset]);
    }
}

// An upper bound on the arena that a child of this frame takes, without squeezed rows.
INLINE ulong child_bytes(const __global Frame *f)
{
    return 640 + 4 * f->path_size + (f->size + 32UL) * (16 + (TILE + 1) * sizeof(count_t)) + f->words * sizeof(word);
}

INLINE void push_frame(SHARED Search *s, uint guards, uint size, uint path_size, uint optional)
{
    __global Frame *f = s->frame;
    __global uchar *top = f->top;
    __global Frame *child = take(&top, sizeof(Frame));
    child->stride = size + 16;
    child->items = take(&top, (2 * size + FOLDS(size)) * sizeof(uint));
    child->slots = child->items + size;
    child->folded = child->slots + size;
    child->counts = take(&top, (size + TILE * child->stride) * sizeof(count_t));
    child->panel = child->counts + size;
    child->mask = take(&top, f->words * sizeof(word));
    child->path = LISTING ? take(&top, (path_size + size + 16) * sizeof(uint)) : s->path;
    for (uint i = 0; LISTING && i < path_size; i += RUN) uints_at(child->path + i) = uints_at(s->path + i);
    child->top = top;
    child->parent = f;
    child->rows = f->rows;
    child->words = f->words;
    child->folded[0] = f->folded[0];
    child->size = child->end = size;
    child->guards = child->next = child->panel_first = child->panel_end = guards;
    child->path_size = path_size;
    child->optional = optional;
    child->depth = f->depth + 1;
    s->frame = child;
    s->pushed = true;
    s->examined = !WIDE && ((TARGET == MAXIMAL && size - guards > 1) || (size >= SQUEEZE_MEMBERS && f->words > 1));
    s->kept_count = s->common_count = 0;
}

// Whether a frame's children are as long as itemsets may get, so that nothing need be counted for them.
INLINE bool children_are_last(SHARED Search *s, const __global Frame *f)
{
    return !CONDENSED && LISTING && f->path_size - f->optional + 1 >= s->request.longest;
}

// Leader: report the frame's next child, unless this is only the way back to a task, and push a frame for it.
INLINE void open_child(SHARED Search *s, bool silent)
{
    __global Frame *f = s->frame;
    const uint child = f->next++, end = children_are_last(s, f) ? 0 : f->size;
    const count_t count = f->counts[child];
    const __global count_t *counts = f->panel + (child - f->panel_first) * f->stride;
    uint path_size = f->path_size, optional = f->optional, size = 0;
    add_item(s->path, f->path, path_size++, f->items[child] * 2);
    s->work += 4 + f->size / 16;

    // If a guard occurs wherever the child does, its closed supersets all hold that guard, and are in another branch.
    if (CONDENSED && pick_columns(s, counts, 0, child, count, 1, path_size, &size)) return;
    const uint guards = size;

    // A listed family must lie wholly within the limits on length.
    const bool fits =
        path_size - optional >= s->request.shortest && path_size + f->size - child - 1 <= s->request.longest;
    const uint room = CONDENSED || !LISTING ? NONE : fits ? MAX_OPTIONAL - optional : 0;
    const uint aside = pick_columns(s, counts, child + 1, end, count, room, path_size, &size);
    const uint members = size - guards;
    path_size += aside;
    optional += CONDENSED ? 0 : aside;

    if (!silent && (TARGET != MAXIMAL || size == 0)) emit(s, s->path, path_size, optional, count);
    if (members == 0 || path_size - optional >= s->request.longest || path_size + members < s->request.shortest) return;
    if (!CONDENSED && members == 1) {
        add_item(s->path, s->path, path_size, f->items[s->picked[0]] * 2);
        emit(s, s->path, path_size + 1, optional, counts[s->picked[0]]);
    } else if (!CONDENSED && !WIDE && members <= LEAF_MEMBERS && (GROUP == 1 || f->words <= 8) && !silent) {
        finish_leaf(s, child, members, path_size, optional);
    } else {
        for (uint k = 0; k < size; k++) s->keys[k] = counts[s->picked[k]];
        push_frame(s, guards, size, path_size, optional);
    }
}

// Team: fill in a new frame's columns. A member's place is the number of members that come before it.
INLINE void sort_columns(SHARED Search *s)
{
    __global Frame *f = s->frame;
    const uint guards = f->guards, size = f->size;
    TEAM_FOR(block, 0, ceil_div(size, RUN)) {
        const uint_run own = PLACES + RUN * block;
        const count_run keys = counts_at(s->keys + RUN * block);
        uint_run places = guards;
        for (uint k = guards; k < size && RUN * block + RUN > guards; k++)
            places -= truth(s->keys[k] < keys) | (truth(s->keys[k] == keys) & truth(k < own));
        const union { uint_run all; uint each[RUN]; } sorted = {own < guards ? own : places};
        for (uint k = RUN * block; k < min(size, RUN * block + RUN); k++) {
            const uint place = sorted.each[k % RUN];
            f->items[place] = f->parent->items[s->picked[k]];
            f->slots[place] = f->parent->slots[s->picked[k]];
            f->counts[place] = s->keys[k];
            if (CONDENSED) f->folded[place] = f->depth > 1 ? f->parent->folded[s->picked[k]] : 0;
        }
    }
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
    if (f->size >= SQUEEZE_MEMBERS && 2 * words <= f->words && f->top - s->arena + bytes < s->request.arena_bytes / 2) {
        __global uchar *top = f->top;
        s->squeezing = true;
        s->work += f->size * f->words;
        f->rows = take(&top, bytes);
        f->top = top;
        f->words = words;
        if (!CONDENSED) f->folded[0] += s->common_count;
    }
}

// Team: give a frame rows of its own, with only the kept transactions.
INLINE void squeeze_rows(SHARED Search *s)
{
    __global Frame *f = s->frame;
    __global word *rows = (__global word *)f->rows;
    TEAM_FOR(w, 0, f->words) f->mask[w] = ~(word)0;
    TEAM_FOR(group, 0, ceil_div(f->size, SQUEEZED)) {
        const __global ulong *sources[SQUEEZED];
        __global ulong *targets[SQUEEZED];
        UNROLL for (uint r = 0; r < SQUEEZED; r++) {
            const uint column = min(SQUEEZED * group + r, f->size - 1);
            sources[r] = (const __global ulong *)(f->parent->rows + f->slots[column]);
            targets[r] = (__global ulong *)(rows + column * f->words);
            rows[(column + 1) * f->words - 1] = 0;
        }
        squeeze(sources, (const __global ulong *)s->kept, f->parent->words * LANES, targets, 0);
        for (uint column = SQUEEZED * group; column < min(f->size, SQUEEZED * (group + 1)); column++) {
            if (CONDENSED) {
                word folded = 0;
                for (uint w = 0; w < f->parent->words; w++)
                    folded += ones(f->parent->rows[f->slots[column] + w] & s->common[w]);
                f->folded[column] += lane_sum(folded);
            }
            f->slots[column] = column * f->words;
        }
    }
}

INLINE uint first_panel_column(const __global Frame *f) { return CONDENSED ? 0 : f->panel_first + 1; }
INLINE uint panel_tiles(const __global Frame *f) { return ceil_div(f->size - first_panel_column(f), TILE); }

// How many members share each tile of the panel. Where tiles are too few to go round, members take neighbouring
// words of the same rows, and add up their counts with atomics, which OpenCL promises only for 32 bits.
INLINE uint members_per_tile(const __global Frame *f)
{
    return GROUP == 1 || WIDE ? 1 : max(1u, min(GROUP / max(1u, panel_tiles(f)), f->words / LEAST_SHARE));
}

// Team: clear the panel, if members are going to add to it.
INLINE void clear_panel(SHARED Search *s)
{
    const __global Frame *f = s->frame;
    if (members_per_tile(f) == 1) return;
    TEAM_FOR(i, 0, panel_tiles(f) * CELLS) f->panel[i % TILE * f->stride + first_panel_column(f) + i / TILE] = 0;
}

// Team: count the panel's children with every column that they may be joined with.
INLINE void count_panel(SHARED Search *s)
{
    const __global Frame *f = s->frame;
    const uint first = first_panel_column(f), size = f->size, words = f->words, stride = f->stride;
    const uint sharers = members_per_tile(f), tasks = panel_tiles(f) * sharers;
    const __global word *mask = f->mask, *rows = f->rows;
    const __global uint *slots = f->slots;
    const __global uint *folded = f->folded;
    __global count_t *panel = f->panel;
    TileSide a, b;
    UNROLL for (uint i = 0; i < TILE; i++) a.row[i] = rows + slots[min(f->panel_first + i, f->panel_end - 1)];
    TEAM_FOR(task, 0, tasks) {
        const uint column = first + TILE * (task / sharers), share = task % sharers;
        UNROLL for (uint j = 0; j < TILE; j++) b.row[j] = rows + slots[min(column + j, size - 1)];
        sum_t sums[CELLS] = {0};
        for (uint w = share; w < words; w += sharers) add_to_tile(sums, &a, &b, w, mask[w], WIDE ? s->shifts[w] : 0);
#if WIDE || LANES == 1
        UNROLL for (uint cell = 0; cell < CELLS; cell++) {
            const uint extra = WIDE || share ? 0 : folded[CONDENSED ? min(column + cell % TILE, size - 1) : 0];
            __global count_t *target = panel + cell / TILE * stride + column + cell % TILE;
            if (sharers > 1) atomic_add((__global uint *)target, (uint)lane_sum(sums[cell]) + extra);
            else *target = lane_sum(sums[cell]) + extra;
        }
#else
        const uint4 extra = CONDENSED ? vload4(0, folded + column) : (uint4)folded[0];
        const uint16 totals = tile_totals(sums) + (uint16)(extra, extra, extra, extra);
        vstore4(totals.s0123, 0, panel + column);
        vstore4(totals.s4567, 0, panel + stride + column);
        vstore4(totals.s89ab, 0, panel + 2 * stride + column);
        vstore4(totals.scdef, 0, panel + 3 * stride + column);
#endif
    }
}
