// Picking a child's columns from its row of the panel: those that are frequent with it.
//
//   counts with the child, of 9    guards 2 7 | child | members 9 1 5 9      min count 3
//   picked                                  7 |                     5        aside: the two members of count 9
//
// The leader does this alone in a narrow frame. In a wide one, each work-item of a GPU takes a run of the columns.

#include "deep/search.h"

#define PICKED_AT_ONCE 16u
#ifndef WIDE_FRAME
#define WIDE_FRAME 48  // columns
#endif

// Whether a frame's children are as long as itemsets may get, so that nothing need be counted for them.
INLINE bool children_are_last(SHARED Search *s, const __global Frame *f)
{
    return !CONDENSED && LISTING && f->path_size - f->optional + 1 >= s->request.longest;
}

INLINE const __global count_t *counts_with_next(const __global Frame *f)
{
    return f->panel + (f->next - f->panel_first) * f->stride;
}

INLINE uint end_of_members(SHARED Search *s) { return children_are_last(s, s->frame) ? 0 : s->frame->size; }

// How many perfect extensions the next child may put aside. A listed family must lie within the limits on length.
INLINE uint room_aside(SHARED Search *s)
{
    const __global Frame *f = s->frame;
    const uint path_size = f->path_size + 1, most = path_size + f->size - f->next - 1;
    const bool fits = path_size - f->optional >= s->request.shortest && most <= s->request.longest;
    if (has_kin(s)) return 0;  // a family could join two of them
    return TARGET != ALL || !LISTING ? NONE : fits ? MAX_OPTIONAL - f->optional : 0;
}

// No generator holds a perfect extension, so that search just drops them.
INLINE void put_aside(SHARED Search *s, uint path_size, uint column)
{
    if (TARGET != GENERATORS) add_item(s->path, s->path, path_size, s->frame->items[column] * 2 + !CONDENSED);
}

// Which of the next 16 counts are frequent, and which equal the child's own. Only the first `number` matter.
INLINE uint2 compare_counts(const __global count_t *counts, uint number, count_t min_count, count_t own)
{
#if LANES == 8
    const count_run some = counts_at(counts);
    return (uint2)(true_counts(some >= min_count), true_counts(some == own));
#else
    // Unrolled, so that a GPU's leader waits for memory once and not sixteen times.
    uint2 bits = 0;
    UNROLL for (uint i = 0; i < PICKED_AT_ONCE; i++) {
        const count_t count = counts[min(i, number - 1)];
        bits |= (uint2)(count >= min_count, count == own) << i;
    }
    return bits;
#endif
}

// Append the columns first <= j < end whose count is frequent to `picked`. Up to `room` of those whose count is
// the child's own are perfect extensions, and go on the path instead. Returns how many did. Among guards, the first
// such column ends the picking, and 1 is returned.
INLINE uint pick_columns(SHARED Search *s, const __global count_t *counts, uint first, uint end, count_t own, uint room,
                         uint path_size, uint *picked)
{
    const bool are_guards = first == 0;
    uint aside = 0;
    for (uint j = first; j < end; j += PICKED_AT_ONCE) {
        const uint number = min(PICKED_AT_ONCE, end - j), valid = (1u << number) - 1;
        const uint2 bits = compare_counts(counts + j, number, s->min_count, own);
        uint frequent = valid & bits.x, perfect = valid & bits.y;
        if (CONDENSED && are_guards && perfect) return 1;
        if (GROUP == 1 && !LISTING && room == NONE) {  // only their number matters, and whether they are optional
            uints_at(s->path + path_size + aside) = TARGET == ALL;
            aside += ones64(perfect);
            frequent &= ~perfect;
            perfect = 0;
        }
        for (; perfect && aside < room; perfect &= perfect - 1) {
            put_aside(s, path_size + aside++, j + lowest_bit(perfect));
            frequent &= ~(perfect & -perfect);
        }
        store_places(s->picked + *picked, j, frequent);
        *picked += ones64(frequent);
    }
    CHECK(s, *picked <= s->request.most_columns && path_size + aside <= s->request.most_columns);
    return aside;
}

// Leader: the next child's picks. Its perfect extensions are added to the path, which must already hold the child.
INLINE Picks pick(SHARED Search *s, uint path_size)
{
    if (GROUP > 1 && s->picking) {
        s->picking = false;
        for (uint k = 0; k < s->picks.aside && !s->picks.covered; k++) put_aside(s, path_size + k, s->perfect[k]);
        return s->picks;
    }
    const __global Frame *f = s->frame;
    const __global count_t *counts = counts_with_next(f);
    const count_t own = f->counts[f->next];
    Picks picks = {0, 0, 0, false};
    s->work += LEADER_WORK(f->size / 16);
    picks.covered = CONDENSED && pick_columns(s, counts, 0, f->next, own, 0, path_size, &picks.size);
    if (picks.covered) return picks;
    picks.guards = picks.size;
    picks.aside = pick_columns(s, counts, f->next + 1, end_of_members(s), own, room_aside(s), path_size, &picks.size);
    return picks;
}

// Leader: whether the team must first pick the next child's columns.
INLINE bool hand_picking_over(SHARED Search *s)
{
    const __global Frame *f = s->frame;
    if (GROUP == 1 || s->picking || end_of_members(s) < (CONDENSED ? 0 : f->next) + WIDE_FRAME) return false;
    s->work += f->size + LEADER_WORK(4);
    return s->picking = true;
}

// Team, twice over: go through this work-item's run of columns, with the counts of those before it. The first time
// only finds out what each run holds: x frequent columns, y of them guards, z perfect extensions, w perfect guards.
INLINE void pick_run(SHARED Search *s, bool writing)
{
    const __global Frame *f = s->frame;
    const __global count_t *counts = counts_with_next(f);
    const count_t own = f->counts[f->next], min_count = s->min_count;
    const uint child = f->next, first = CONDENSED ? 0 : child + 1, columns = f->size - first, room = room_aside(s);
    uint4 found = 0;
    for (uint other = 0; writing && other < WORK_ITEM; other++) found += s->of_run[other];
    const uint end = first + part_start(columns, WORK_ITEM + 1, GROUP);
    for (uint column = first + part_start(columns, WORK_ITEM, GROUP); column < end; column++) {
        const count_t count = counts[column];
        if (count < min_count || column == child) continue;
        const bool is_guard = column < child, is_perfect = count == own;
        if (writing && is_perfect && !is_guard && found.z < room) {
            s->perfect[found.z] = column;
        } else if (writing) {
            s->picked[found.x - min(found.z, room)] = column;
            s->keys[found.x - min(found.z, room)] = count;
        }
        found += (uint4)(1, is_guard, is_perfect && !is_guard, is_perfect && is_guard);
    }
    if (!writing) s->of_run[WORK_ITEM] = found;
    if (writing && WORK_ITEM == GROUP - 1)
        s->picks = (Picks){found.x - min(found.z, room), found.y, min(found.z, room), found.w > 0};
}
