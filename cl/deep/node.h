// Opening a node of the depth-first search: report a child, and sort the columns that it has picked into a frame.

#include "deep/leaf.h"
#include "deep/pick.h"
#if GROUP == 1
#include "deep/transpose.h"
#endif
#if HAS_CUBES
#include "deep/cube.h"
#else
#define finish_as_cube(...) false
#endif

#ifndef SQUEEZE_MEMBERS
#define SQUEEZE_MEMBERS 10  // with fewer, too little search is left to repay squeezing the rows
#endif

INLINE bool may_squeeze(const __global Frame *f) { return f->size >= SQUEEZE_MEMBERS && f->words > 1; }

// Leader: put a frame for the picked columns on the arena, unless it is full. This is all that lays a frame out.
INLINE void push_frame(SHARED Search *s, uint guards, uint size, uint path_size, uint optional)
{
    __global Frame *f = s->frame;
    __global uchar *top = f->top;
    const uint stride = size + RUN_SLACK;
    __global Frame *child = take(&top, sizeof(Frame));
    __global uint *columns = take(&top, (TARGET == GENERATORS ? 3 : 2) * size * sizeof(uint));
    __global count_t *counts = take(&top, (FOLDS(size) + size + TILE * stride) * sizeof(count_t));
    __global word *mask = take(&top, f->words * sizeof(word));
    __global uint *path = LISTING ? take(&top, (path_size + size + RUN_SLACK) * sizeof(uint)) : s->path;
    if (!has_room(s, top <= s->arena_end && STACK_SIZE(f->depth + 2) <= s->request.stack_size)) return;

    for (uint i = 0; LISTING && i < path_size; i += RUN) uints_at(path + i) = uints_at(s->path + i);
    child->items = columns;
    child->slots = columns + size;
    child->folded = counts;
    child->counts = counts + FOLDS(size);
    child->panel = counts + FOLDS(size) + size;
    if (TARGET == GENERATORS) child->origins = columns + 2 * size, child->doubtful = s->doubtful;
    if (WEIGHTED) child->shifts = f->shifts, child->plain_words = f->plain_words;
    child->stride = stride;
    child->mask = mask;
    if (GROUP == 1) child->signatures = 0;
    child->path = path;
    child->top = top;
    child->parent = f;
    child->rows = f->rows;
    child->words = f->words;
    if (HAS_HALVES) child->full_words = f->full_words;
    child->folded[0] = f->folded[0];
    child->size = child->end = size;
    child->guards = child->next = child->panel_first = child->panel_end = guards;
    child->path_size = path_size;
    child->optional = optional;
    child->depth = f->depth + 1;
    s->frame = child;
    s->pushed = true;
    s->examined = (TARGET == MAXIMAL && size - guards > 1) || may_squeeze(child);
    s->kept_count = s->common_weight[0] = s->common_weight[1] = 0;
    for (uint shift = 0; WEIGHTED && may_squeeze(child) && shift <= s->request.shift_count; shift++)
        s->kept_before[shift] = 0;
}

// Leader: report the frame's next child, unless this is only the way back to a task, and push a frame for it.
INLINE void open_child(SHARED Search *s, bool silent)
{
    __global Frame *f = s->frame;
    const uint child = f->next;
    const count_t count = f->counts[child];
    const __global count_t *counts = counts_with_next(f);
    const bool has_keys = GROUP > 1 && s->picking;
    CHECK(s, child >= f->guards && child < f->size && (children_are_last(s, f) || child - f->panel_first < TILE));
    add_item(s->path, f->path, f->path_size, f->items[child] * 2);
    Picks picks = pick(s, f->path_size + 1);
    f->next++;
    s->work += LEADER_WORK(4);
    const uint members = picks.size - picks.guards, aside = TARGET == GENERATORS ? 0 : picks.aside;
    if (picks.covered || (TARGET == GENERATORS && !is_generator(s, child, members))) return;
    const uint path_size = f->path_size + 1 + aside, optional = TARGET == ALL ? f->optional + aside : 0;

    if (!silent && (TARGET != MAXIMAL || picks.size == 0)) emit(s, s->path, path_size, optional, count);
    if (members == 0 || path_size - optional >= s->request.longest || path_size + members < s->request.shortest) return;
    if (TARGET == CLOSED && GROUP == 1 && picks.guards) picks = without_idle_guards(s, child, picks);
    const bool is_settled = TARGET == GENERATORS ? !s->doubtful : picks.guards == 0;
    if (members == 1 && (TARGET == ALL || (!silent && is_settled))) {
        add_item(s->path, s->path, path_size, f->items[s->picked[0]] * 2);
        emit(s, s->path, path_size + 1, optional, counts[s->picked[0]]);
    } else if (!silent && is_leaf(s, members, path_size, optional)) {
        open_leaf(s, child, picks.guards, members, path_size, optional);
    } else if (silent || !finish_as_cube(s, child, counts, picks, path_size, optional)) {
        for (uint k = 0; k < picks.size && !has_keys; k++) s->keys[k] = counts[s->picked[k]];
        push_frame(s, picks.guards, picks.size, path_size, optional);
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
        // A CPU looks at places, to break ties, only within its own run. A GPU's work-items must stay in step.
        const uint end = RUN * block + RUN > guards ? size : 0;
        const uint near = RUN > 1 ? RUN * block : 0, far = RUN > 1 ? min(end, near + RUN) : end;
        uint k = guards;
        for (; k < min(end, near); k++) places -= truth(s->keys[k] <= keys);
        for (; k < far; k++) places -= truth(s->keys[k] < keys) | (truth(s->keys[k] == keys) & truth(k < own));
        for (; k < end; k++) places -= truth(s->keys[k] < keys);
        const union { uint_run all; uint each[RUN]; } sorted = {own < guards ? own : places};
        for (k = RUN * block; k < min(size, RUN * block + RUN); k++) {
            const uint place = sorted.each[k % RUN];
            f->items[place] = f->parent->items[s->picked[k]];
            f->slots[place] = f->parent->slots[s->picked[k]];
            f->counts[place] = s->keys[k];
            if (TARGET == GENERATORS) f->origins[place] = origin_of(f->parent, s->picked[k]);
            if (CONDENSED) f->folded[place] = f->depth > 1 ? f->parent->folded[s->picked[k]] : 0;
        }
    }
}
