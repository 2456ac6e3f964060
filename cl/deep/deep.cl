// Search a batch of projections depth first. Each team takes tasks from a shared counter.
//
//   task    projection | depth | first | end | path ...    members first <= i < end of the frame that is reached
//                                                          by opening member path[0], then path[1], and so on
//   stack   projection | frames | next, end | ...          what a team had left when it stopped, outermost first.
//                                                          Stacks are columns, so that the host reads no spare rows.
//
// A launch keeps no state. A team stops when it has done its quota of work, when its output is full, or when
// others are idle, and writes its stack. The host cuts the stacks into new tasks, for any team of any device.
//
// search.h has the state and its invariants, and layout.h what the host shares. `--tuning checked=1` checks bounds.

#include "deep/panel.h"
#include "deep/rows.h"
#if GATHERS_LATE
#include "deep/project.h"
#endif

#define POLLS 16  // times in its quota that a team looks for idle teams
#ifndef REPAID
#define REPAID 3  // times the work of getting to a task's frame, that a team does there before it stops for idle ones
#endif
#ifndef IDLE
#define IDLE (GROUP == 1 ? 2 : 4)  // eighths of the teams that must be idle for the others to stop
#endif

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
    __global Frame *f = take(&top, sizeof(Frame));
    __global count_t *folded = take(&top, sizeof(count_t));
    if (!has_room(s, top <= s->arena_end)) return;
    s->frame = f;
    f->folded = folded;
    f->folded[0] = 0;
    f->top = top;
    f->parent = 0;
    f->path = s->path;
    f->rows = (const __global word *)(batch->lanes + p.rows_at);
    f->words = f->full_words = p.width / LANES;
    f->items = (__global uint *)batch->items + p.items_at;
    f->slots = (__global uint *)batch->slots + p.items_at;
    f->counts = (__global count_t *)batch->counts + p.items_at;
    if (WEIGHTED) f->shifts = (const __global word *)(batch->shifts + p.shifts_at);
    if (WEIGHTED) f->plain_words = p.plain_lanes / LANES;
#if GATHERS_LATE
    if (p.transactions) {
        gather_projection(s, &p, (const __global uint2 *)batch->lanes, batch->items);
        f->rows = (const __global word *)(s->gathered.lanes + p.width);
        f->items = s->gathered.items, f->slots = s->gathered.slots, f->counts = s->gathered.counts;
        if (WEIGHTED) f->shifts = (__global word *)s->gathered.shifts, f->plain_words = s->gathered.plain_lanes / LANES;
    }
#endif
    f->mask = (__global word *)f->rows + f->slots[p.guards];
    f->panel = f->counts;
    f->size = p.size;
    f->guards = f->next = f->panel_first = p.guards;
    f->end = f->panel_end = p.guards + 1;
    f->stride = f->path_size = f->optional = f->depth = 0;
    if (TARGET == GENERATORS) f->doubtful = 0;
    s->min_count = p.min_count;
}

// On the way to a task's frame, narrow each new frame to the children that the task names.
INLINE void follow_task(SHARED Search *s)
{
    __global Frame *f = s->frame;
    if (!s->task) return;
    const bool arrived = f->depth == s->task[1];
    f->next = f->panel_first = f->panel_end = f->guards + s->task[arrived ? 2 : 4 + f->depth];
    f->end = arrived ? f->guards + s->task[3] : f->next + 1;
    CHECK(s, f->guards <= f->next && f->next < f->end && f->end <= f->size);
    if (!arrived) return;
    s->task = 0;
    s->next_poll = max(s->next_poll, min(s->work + REPAID * (s->work - s->task_began), (ulong)s->request.quota));
}

INLINE bool must_stop(SHARED Search *s)
{
    const uint longest_family = s->request.most_columns + RUN_SLACK;
    if (s->families + MOST_FAMILIES > s->request.family_room ||
        s->items + MOST_FAMILIES * longest_family > s->request.item_room)
        return true;
    if (s->work < s->next_poll || !s->advanced) return false;
    s->next_poll = s->work + min(s->work, (ulong)s->request.quota / POLLS);
    return s->work >= s->request.quota || 8 * atomic_or(&s->progress->teams_stopped, 0) >= IDLE * TEAMS;
}

INLINE void write_stack(SHARED Search *s, __global uint *stack)
{
    atomic_max(&s->progress->most_frames, stack[TEAMS] = s->frame ? s->frame->depth + 1 : 0);
    for (const __global Frame *f = s->frame; f; f = f->parent) {
        stack[(2 + 2 * f->depth) * TEAMS] = f->next - f->guards;
        stack[(3 + 2 * f->depth) * TEAMS] = f->end - f->guards;
    }
}

// Leader: go on until there is work for the team, which is a frame, a panel, a leaf or picking, or until it must stop.
INLINE void advance(SHARED Search *s, const Batch *batch, const __global uint *tasks, __global uint *stack)
{
    s->pushed = s->examined = s->squeezing = s->counting = false;
    s->leaf.members = 0;
    while (!s->pushed && !s->done && !(GROUP > 1 && s->leaf.members)) {
        __global Frame *f = s->frame;
        if (f && f->next == f->end) {
            s->frame = f->parent;
        } else if (!s->task && !s->picking && must_stop(s)) {
            s->done = true;
        } else if (!f) {
            const uint number = atomic_inc(&s->progress->tasks_taken);
            s->done = number >= s->request.task_count;
            if (s->done) return;
            s->task = tasks + number * s->request.task_size;
            s->task_began = s->work;
            stack[0] = s->task[0];
            begin_task(s, batch);
            if (s->task[1] == 0) s->task = 0;
        } else if ((f->next >= f->panel_end && !children_are_last(s, f)) || hand_picking_over(s)) {
            return;
        } else {
            s->advanced |= !s->task;
            open_child(s, s->task != 0);
        }
    }
}

// The start of the arena holds the team's working arrays. `begin_task` finds out whether they fit.
INLINE void set_up(SHARED Search *s, const Request *request, __global uchar *arena)
{
    const uint columns = request->most_columns + 2 * RUN_SLACK;
    s->request = *request;
    s->arena_end = arena + request->arena_bytes;
    s->path = take(&arena, columns * sizeof(uint));
    s->leaf_path = LISTING ? take(&arena, columns * sizeof(uint)) : s->path;
    s->picked = take(&arena, columns * sizeof(uint));
    s->keys = take(&arena, columns * sizeof(count_t));
    s->kept = take(&arena, request->most_lanes * sizeof(ulong));
    s->common = take(&arena, request->most_lanes * sizeof(ulong));
    s->listed = take(&arena, GROUP == 1 ? (ADDED_AT_ONCE + 64 * LANES + RUN) * sizeof(uint) : 0);
    s->sources = take(&arena, GROUP == 1 ? 0 : request->most_lanes * sizeof(uint));
    s->perfect = take(&arena, GROUP == 1 ? 0 : columns * sizeof(uint));
    s->lineage = take(&arena, TARGET == GENERATORS ? columns * sizeof(uint) : 0);
#if GATHERS_LATE
    if (request->row_count) set_up_gathered(s, &arena);
#endif
    s->arena = arena;
    s->frame = 0;
    s->task = 0;
    s->work = s->families = s->items = 0;
    s->next_poll = request->first_poll;
    s->advanced = s->done = s->picking = false;
}

// Each team lists families in its own stretch of the three arrays. What it only counted is added to `tally`, whose
// cells are 64 bits wide.
KERNEL search(const __global Request *shared_request, const __global Projection *projections,
              const __global uint *items, const __global uint *slots, const __global count_t *counts,
              const __global ulong *lanes, const __global ulong *shifts, const __global uint *ancestors,
              const __global ulong *whole, const __global uint *tasks, __global uchar *arenas,
              __global Progress *progress, __global uint *stacks, __global Report *reports, __global uint *family_sizes,
              __global uint *family_items, __global count_t *family_counts, __global uint *tally)
{
    SHARED Search state;
    SHARED Search *s = &state;
    const Request request = *shared_request;
    const Batch batch = {projections, items, slots, counts, lanes, shifts};
    __global uint *stack = stacks + TEAM;
    if (LEADER) {
        set_up(s, &request, arenas + TEAM * request.arena_bytes);
        s->progress = progress;
        s->ancestors = ancestors;
        s->whole = (const __global word *)whole;
        s->family_sizes = family_sizes + TEAM * request.family_room;
        s->family_counts = family_counts + TEAM * request.family_room;
        s->family_items = family_items + TEAM * request.item_room;
    }
    TEAM_FOR(i, 0, LISTING ? 0 : TALLY_REQUIRED * TALLY_OPTIONAL) s->tally[i] = 0;
    TEAM_FOR(i, 0, GROUP / 2 * CELLS) s->leaf_counts[i] = 0;
    team_sync();

    // Every work-item reaches every barrier: the steps between them are what is conditional. Each condition
    // is read after its barrier, as PoCL 3.1 miscompiles a branch that follows a barrier with nothing between them.
    while (true) {
        if (LEADER) advance(s, &batch, tasks, stack);
        team_sync();
        if (s->done) break;
#if HAS_LEAVES && GROUP > 1
        if (s->leaf.members) count_leaf(s);
#endif
        if (GROUP > 1 && s->picking) pick_run(s, false);
        if (s->pushed) {
            sort_columns(s);
            make_mask(s);
        }
        team_sync();
#if HAS_LEAVES && GROUP > 1
        if (s->leaf.members) report_shared_tiles(s);
#endif
        if (GROUP > 1 && s->picking) pick_run(s, true);
        if (LEADER && !(GROUP > 1 && (s->leaf.members || s->picking))) {
            if (s->examined) plan_frame(s);
            if (s->pushed) follow_task(s);
            plan_panel(s);
        }
        team_sync();
        if (s->squeezing) begin_squeeze(s);
        if (s->squeezing && GROUP > 1) find_sources(s, false);
        if (s->counting) clear_panel(s);
        team_sync();
        if (s->squeezing && GROUP > 1) find_sources(s, true);
        team_sync();
        if (s->squeezing) squeeze_rows(s);
        team_sync();
        if (s->counting) count_panel(s);
        team_sync();
    }

    if (LEADER) {
        write_stack(s, stack);
        reports[TEAM] = (Report){s->families, s->items, min(s->work, (ulong)UINT_MAX)};
        atomic_inc(&progress->teams_stopped);
    }
    TEAM_FOR(i, 0, LISTING ? 0 : TALLY_REQUIRED * TALLY_OPTIONAL) add_to_shared_total(tally + 2 * i, s->tally[i]);
}

// Put what some teams of the search have listed end to end, so that nothing else goes to the host. The families of
// team first_team + TEAM start at starts[TEAM].x, and their items at starts[TEAM].y.
KERNEL pack_families(const __global Request *request, uint first_team, const __global uint2 *starts,
                     const __global uint *family_sizes, const __global uint *family_items,
                     const __global count_t *family_counts, __global uint *sizes, __global uint *items,
                     __global count_t *counts)
{
    const uint2 start = starts[TEAM], amount = starts[TEAM + 1] - start;
    const uint first_family = (first_team + TEAM) * request->family_room;
    family_items += (first_team + TEAM) * request->item_room;
    TEAM_FOR(i, 0, amount.x) {
        sizes[start.x + i] = family_sizes[first_family + i];
        counts[start.x + i] = family_counts[first_family + i];
    }
    TEAM_FOR(i, 0, amount.y) items[start.y + i] = family_items[i];
}
