// Small projections that a CPU gathers only when it searches them, from the table of cl/search/occurrences.h.
//
// Their rows then lie in the team's arena, which stays in cache, and the host never lays their columns out. One walk
// over the prefix's transactions finds the rows that are frequent there, and a second sets their bits. Where the host
// knows that most rows are frequent, every row is a candidate and the first walk is spared.

#include "deep/search.h"
#include "search/occurrences.h"

// Above any count that is not frequent. A counter is then this, plus the first bit of its candidate's bitmap.
#define PLACED (1u << PLACED_BITS)

typedef uint any_uint __attribute__((may_alias));

// Take the room for one projection, and clear the counters.
INLINE void set_up_gathered(SHARED Search *s, __global uchar **top)
{
    const uint columns = s->request.most_columns + 2 * RUN_SLACK;
    Gathered *own = &s->gathered;
    own->projection = NONE;
    own->counters = take(top, s->request.row_count * sizeof(uint));
    own->candidates = take(top, MOST_SPARE * columns * sizeof(uint));
    own->items = take(top, columns * sizeof(uint));
    own->slots = take(top, columns * sizeof(uint));
    own->counts = take(top, columns * sizeof(uint));
    own->lanes = take(top, ((ulong)s->request.most_lanes + s->request.most_gathered) * sizeof(ulong));
    own->columns = take(top, WEIGHTED ? 64 * s->request.most_lanes * sizeof(ushort) : 0);
    own->shifts = take(top, WEIGHTED ? s->request.most_lanes * sizeof(ulong) : 0);
    for (uint row = 0; *top <= s->arena_end && row < s->request.row_count; row++) own->counters[row] = 0;
}

// Give each transaction a column, such that a lane has one shift and the shifts never fall.
INLINE void place_transactions(SHARED Search *s, const Projection *p, const __global uint2 *occurrences)
{
    Gathered *own = &s->gathered;
    uint next_column[SHIFTS], lane = 0, last_shift = 0;
    for (uint shift = 0; shift < s->request.shift_count; shift++) next_column[shift] = 0;
    for (uint i = 0; i < p->transactions; i++) next_column[shift_of(occurrences[i])]++;
    own->plain_lanes = next_column[0] == p->transactions ? p->width : ceil_div(next_column[0], 64);
    for (uint shift = 0; shift < s->request.shift_count; shift++) {
        const uint end = lane + ceil_div(next_column[shift], 64);
        for (next_column[shift] = 64 * lane; lane < end; lane++) own->shifts[lane] = last_shift = shift;
    }
    CHECK(s, lane <= p->width);
    for (; lane < p->width; lane++) own->shifts[lane] = last_shift;
    for (uint i = 0; i < p->transactions; i++) own->columns[i] = next_column[shift_of(occurrences[i])]++;
}

// Make columns of the candidates that are frequent. Their bitmaps follow one that takes the bits of all other rows.
INLINE void place_columns(SHARED Search *s, const Projection *p, const __global uint *candidates, uint number,
                          const __global uint *items)
{
    const Gathered *own = &s->gathered;
    const uint words = p->width / LANES;
    const __global word *bitmaps = (const __global word *)own->lanes + words, *shifts = (__global word *)own->shifts;
    uint guard = 0, member = p->guards + 1;
    for (uint k = 0; k < number; k++) {
        cell_sum sum = 0;
        for (uint w = 0; w < words; w++)
            sum += shared_weight(bitmaps[k * words + w], ~(word)0, WEIGHTED, WEIGHTED ? shifts[w] : 0, false);
        const uint count = cell_total(sum), row = candidates[k];
        if (count < p->min_count) continue;
        const uint column = row > p->prefix ? guard : row < p->prefix ? member : p->guards;
        guard += row > p->prefix, member += row < p->prefix;
        own->items[column] = items[row], own->slots[column] = k * words, own->counts[column] = count;
    }
    CHECK(s, guard == p->guards && member == p->size);
}

INLINE void set_bits(const Walk *walk, const __global uint *counters, __global any_uint *bits)
{
    for (size_t i = 0, size = walk->size; i < size; i++) {
        const uint place = max(counters[walk->rows[i]], PLACED) - PLACED + walk->tags[i];
        bits[place / 32] |= 1u << place % 32;
    }
}

// Fill in the team's projection, unless it is the one that it had. `items` has each row's item.
static void gather_projection(SHARED Search *s, const Projection *p, const __global uint2 *table,
                              const __global uint *items)
{
    Gathered *own = &s->gathered;
    if (own->projection == s->task[0]) return;
    own->projection = s->task[0];
    const uint end_row = p->guards ? s->request.row_count : p->prefix + 1;
    const bool takes_all = end_row <= MOST_SPARE * p->size;
    __global uint *candidates = own->candidates;
    Walk walk;
    begin_walk(&walk, table, p->rows_at, p->transactions, end_row);
    if (WEIGHTED) place_transactions(s, p, table + p->rows_at), walk.columns = own->columns, walk.shifts = own->shifts;
    for (uint row = 0; takes_all && row < end_row; row++) candidates[row] = row;
    const uint number = takes_all ? end_row : count_walk(&walk, own->counters, p->min_count, candidates);
    CHECK(s, number * p->width <= s->request.most_gathered);
    for (uint k = 0; k < number; k++) own->counters[candidates[k]] = PLACED + 64 * (k + 1) * p->width;

    const uint words = (number + 1) * p->width / LANES;
    for (size_t w = 0; w < words; w++) ((__global word *)own->lanes)[w] = 0;
    for (bool more = walk_again(&walk); more; more = walk_on(&walk)) {
        set_bits(&walk, own->counters, (__global any_uint *)own->lanes);
        s->work += walk.size / 8;
    }
    place_columns(s, p, candidates, number, items);
    for (uint row = 0; takes_all && row < end_row; row++) own->counters[row] = 0;
    if (!takes_all) clear_counters(&walk, own->counters);
    s->work += words / 8;
}
