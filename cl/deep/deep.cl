// Search a batch of projections depth first. Each team takes tasks from a shared counter.
//
//   task    projection | depth | first | end | path ...    children first <= i < end of the frame that is reached
//                                                          by opening child path[0], then path[1], and so on
//   stack   projection | frames | next, end | ...          what a team had left when it stopped, outermost first
//
// A launch keeps no state. A team stops when it has done its quota of work, when its output is full, or when
// others are idle, and writes its stack. The host cuts the stacks into new tasks, for any team of any device.

#include "deep/node.h"

// The launch's shared counters.
#define TASKS_TAKEN 0
#define TEAMS_STOPPED 1
#define OUT_OF_ROOM 2  // an arena or a stack was too small, and the host must run the launch again

#define POLLS 16  // times in its quota that a team looks for idle teams

typedef struct {
    const __global Projection *projections;
    const __global uint *items, *slots;
    const __global count_t *counts;
    const __global ulong *lanes, *shifts;
} Batch;

// The outermost frame has one child, the prefix, and the counts of level 2 as its panel.
INLINE void begin_task(SHARED Search *s, const Batch *batch)
{
    const Projection p = batch->projections[s->task[0]];
    __global uchar *top = s->arena;
    __global Frame *f = s->frame = take(&top, sizeof(Frame));
    f->folded = take(&top, sizeof(uint));
    f->folded[0] = 0;
    f->top = top;
    f->parent = 0;
    f->path = s->path;
    f->rows = (const __global word *)(batch->lanes + p.rows_at);
    f->words = p.width / LANES;
    f->mask = (__global word *)f->rows + p.guards * f->words;
    f->items = (__global uint *)batch->items + p.items_at;
    f->slots = (__global uint *)batch->slots + p.items_at;
    f->counts = f->panel = (__global count_t *)batch->counts + p.items_at;
    f->size = p.size;
    f->guards = f->next = f->panel_first = p.guards;
    f->end = f->panel_end = p.guards + 1;
    f->stride = f->path_size = f->optional = f->depth = 0;
    s->shifts = (const __global word *)(batch->shifts + (WIDE ? p.shifts_at : 0));
}

// On the way to a task's frame, narrow each new frame to the children that the task names.
INLINE void follow_task(SHARED Search *s)
{
    __global Frame *f = s->frame;
    if (!s->task) return;
    const bool arrived = f->depth == s->task[1];
    f->next = f->panel_first = f->panel_end = arrived ? s->task[2] : s->task[4 + f->depth];
    f->end = arrived ? s->task[3] : f->next + 1;
    if (arrived) s->task = 0;
}

INLINE bool must_stop(SHARED Search *s, __global uint *counters)
{
    const uint longest_family = s->request.most_columns + 16;
    if (s->families + MOST_FAMILIES > s->request.family_room ||
        s->items + MOST_FAMILIES * longest_family > s->request.item_room)
        return true;
    if (s->work < s->next_poll || !s->advanced) return false;
    s->next_poll = s->work + s->request.quota / POLLS;
    return s->work >= s->request.quota || 4 * atomic_or(counters + TEAMS_STOPPED, 0) >= TEAMS;
}

INLINE void write_stack(SHARED Search *s, __global uint *stack)
{
    stack[1] = s->frame ? s->frame->depth + 1 : 0;
    for (const __global Frame *f = s->frame; f; f = f->parent) {
        stack[2 + 2 * f->depth] = f->next;
        stack[3 + 2 * f->depth] = f->end;
    }
}

// Leader: go on until there is work for the team, which is a new frame or a new panel, or until the launch is over.
INLINE void advance(SHARED Search *s, const Batch *batch, const __global uint *tasks, __global uint *counters,
                    __global uint *stack)
{
    s->pushed = s->examined = s->squeezing = false;
    while (!s->pushed) {
        __global Frame *f = s->frame;
        if (f && f->next == f->end) {
            s->frame = f->parent;
            continue;
        }
        if (!s->task && must_stop(s, counters)) break;
        if (!f) {
            const uint number = atomic_inc(counters + TASKS_TAKEN);
            if (number >= s->request.task_count) break;
            s->task = tasks + number * s->request.task_size;
            stack[0] = s->task[0];
            begin_task(s, batch);
            if (s->task[1] == 0) s->task = 0;
            continue;
        }
        if (f->next >= f->panel_end && !children_are_last(s, f)) return;
        if (f->top + child_bytes(f) > s->arena_end || 2 * f->depth + 6 > s->request.stack_size) {
            atomic_inc(counters + OUT_OF_ROOM);
            break;
        }
        s->advanced |= !s->task;
        open_child(s, s->task != 0);
    }
    s->done = !s->pushed;
}

// Leader: choose the children whose counts the team works out next.
INLINE void plan_panel(SHARED Search *s)
{
    __global Frame *f = s->frame;
    f->panel_first = f->next;
    f->panel_end = children_are_last(s, f) ? f->next : min(f->next + TILE, f->end);
    s->work += (f->size - (CONDENSED ? 0 : f->next)) / TILE * (f->words + 2);
}

INLINE void set_up(SHARED Search *s, const Request *request, __global uchar *arena)
{
    const uint columns = request->most_columns + 32;
    s->request = *request;
    s->arena_end = arena + request->arena_bytes;
    s->path = take(&arena, columns * sizeof(uint));
    s->leaf = LISTING ? take(&arena, columns * sizeof(uint)) : s->path;
    s->picked = take(&arena, columns * sizeof(uint));
    s->keys = take(&arena, columns * sizeof(count_t));
    s->kept = take(&arena, request->most_lanes * sizeof(ulong));
    s->common = take(&arena, request->most_lanes * sizeof(ulong));
    s->arena = arena;
    s->frame = 0;
    s->task = 0;
    s->work = s->families = s->items = 0;
    s->next_poll = request->quota / POLLS;
    s->advanced = s->done = false;
}

// Each team reports its families and items in `produced`, and adds what it only counted to `tally`.
KERNEL search(const __global Request *shared_request, const __global Projection *projections,
              const __global uint *items, const __global uint *slots, const __global count_t *counts,
              const __global ulong *lanes, const __global ulong *shifts, const __global uint *tasks,
              __global uchar *arenas, __global uint *counters, __global uint *stacks, __global uint2 *produced,
              __global uint *family_sizes, __global uint *family_items, __global count_t *family_counts,
              __global uint *tally)
{
    SHARED Search state;
    SHARED Search *s = &state;
    const Request request = *shared_request;
    const Batch batch = {projections, items, slots, counts, lanes, shifts};
    __global uint *stack = stacks + TEAM * request.stack_size;
    if (LEADER) {
        set_up(s, &request, arenas + TEAM * request.arena_bytes);
        s->family_sizes = family_sizes + TEAM * request.family_room;
        s->family_counts = family_counts + TEAM * request.family_room;
        s->family_items = family_items + TEAM * request.item_room;
    }
    TEAM_FOR(i, 0, LISTING ? 0 : TALLY_REQUIRED * TALLY_OPTIONAL) s->tally[i] = 0;
    team_sync();

    // Every member reaches every barrier: the steps between them are what is conditional.
    while (true) {
        if (LEADER) advance(s, &batch, tasks, counters, stack);
        team_sync();
        if (s->done) break;
        if (s->pushed) {
            sort_columns(s);
            make_mask(s);
        }
        team_sync();
        if (LEADER) {
            if (s->examined) plan_frame(s);
            if (s->pushed) follow_task(s);
            plan_panel(s);
        }
        team_sync();
        const bool counting = s->frame->panel_end > s->frame->panel_first;
        if (s->squeezing) squeeze_rows(s);
        if (counting) clear_panel(s);
        team_sync();
        if (counting) count_panel(s);
        team_sync();
    }

    if (LEADER) {
        write_stack(s, stack);
        produced[TEAM] = (uint2)(s->families, s->items);
        atomic_inc(counters + TEAMS_STOPPED);
    }
    TEAM_FOR(i, 0, LISTING ? 0 : TALLY_REQUIRED * TALLY_OPTIONAL)
        if (s->tally[i]) atomic_add(tally + i, s->tally[i]);
}
