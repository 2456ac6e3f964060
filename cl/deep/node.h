// Opening a node of the depth-first search: report a child, and sort the columns that it has picked into a frame.

#include "deep/leaf.h"
#include "deep/pick.h"

#ifndef SQUEEZE_MEMBERS
#define SQUEEZE_MEMBERS 10  // with fewer, too little search is left to repay squeezing the rows
#endif

// Leader: put a frame for the picked columns on the arena, unless it is full. This is all that lays a frame out.
INLINE void push_frame(SHARED Search *s, uint guards, uint size, uint path_size, uint optional)
{
    __global Frame *f = s->frame;
    __global uchar *top = f->top;
    const uint stride = size + RUN_SLACK;
    __global Frame *child = take(&top, sizeof(Frame));
    __global uint *columns = take(&top, (2 * size + FOLDS(size)) * sizeof(uint));
    __global count_t *counts = take(&top, (size + TILE * stride) * sizeof(count_t));
    __global word *mask = take(&top, f->words * sizeof(word));
    __global uint *path = LISTING ? take(&top, (path_size + size + RUN_SLACK) * sizeof(uint)) : s->path;
    if (!has_room(s, top <= s->arena_end && STACK_SIZE(f->depth + 2) <= s->request.stack_size)) return;

    for (uint i = 0; LISTING && i < path_size; i += RUN) uints_at(path + i) = uints_at(s->path + i);
    child->items = columns;
    child->slots = columns + size;
    child->folded = columns + 2 * size;
    child->counts = counts;
    child->panel = counts + size;
    child->stride = stride;
    child->mask = mask;
    child->path = path;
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
    const Picks picks = pick(s, f->path_size + 1);
    f->next++;
    s->work += LEADER_WORK(4);
    if (picks.covered) return;
    const uint size = picks.size, guards = picks.guards, members = size - guards;
    const uint path_size = f->path_size + 1 + picks.aside, optional = f->optional + (CONDENSED ? 0 : picks.aside);

    if (!silent && (TARGET != MAXIMAL || size == 0)) emit(s, s->path, path_size, optional, count);
    if (members == 0 || path_size - optional >= s->request.longest || path_size + members < s->request.shortest) return;
    if (!CONDENSED && members == 1) {
        add_item(s->path, s->path, path_size, f->items[s->picked[0]] * 2);
        emit(s, s->path, path_size + 1, optional, counts[s->picked[0]]);
    } else if (!silent && is_leaf(s, members, path_size, optional)) {
        open_leaf(s, child, members, path_size, optional);
    } else {
        for (uint k = 0; k < size && !has_keys; k++) s->keys[k] = counts[s->picked[k]];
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
