// Cubes: a CPU's way to finish a child with up to 16 members, at a cost that hardly grows with its transactions.
//
// A cube has a cell for each subset of the members. Each transaction is added to the cell of exactly the members that
// it holds, which merges all that are alike. From then on only cells are read. A subset's count is the sum of the cells
// of its supersets, and that is taken one member at a time, by adding the half with that member to the half without:
//
//   cell     -  a  b  ab          The upper half is left as it was: it is the cube of the itemsets that hold the
//   filled   1  2  0  4           member. So the halves are searched like the children of a frame, and one whose
//   b done   1  6  0  4           sum is too small is dropped. The six commonest members are taken together, in
//   a done   7  6  4  4           a block of 64 cells.
//
// A closed search has a second cube, of the members and guards that some transaction of the cell lacks. It is summed
// with OR, and an itemset is closed if every other member and every guard is lacked.

#include "deep/leaf.h"
#include "deep/transpose.h"

#define BLOCK_MEMBERS 6
#define BLOCK_CELLS 64
#define BLOCK_TILES (BLOCK_CELLS / CELLS)
#define SIGNATURE_BITS 16
#ifndef CUBE_MEMBERS
#define CUBE_MEMBERS 16
#endif
#define CELLS_PER_SUBSET 128
#define CUBE_GUARDS (TARGET == CLOSED ? SIGNATURE_BITS : 128)

typedef struct {
    __global uint16 *counts, *lacked;
    __global ulong *frequent;  // for a maximal search: a bit for each cell
    __global word *rows;       // room to transpose a word of the members, and one of the guards
    uint child, guards, members, path_size, optional;
    uint columns[SIGNATURE_BITS];  // of the frame, for each member; the commonest comes first
} Cube;

// The cells first <= c < first + 2^members. Their itemsets hold the members that `first` has bits for.
typedef struct {
    uint first, members;
    uint optional;  // those of them that are perfect extensions
    uint count;
} Part;

// Turn word w of up to 16 rows into a signature of 16 bits for each transaction.
INLINE void sign_word(const __global Frame *f, const uint *slots, uint number, uint w, __global word *rows)
{
    UNROLL for (uint k = 0; k < SIGNATURE_BITS; k++) rows[k] = k < number ? f->rows[slots[k] + w] : 0;
    transpose_shorts(rows);
}

// Add the transactions of `kept` to their cells, and `common` to that of all the members.
INLINE void fill_cube(SHARED Search *s, const Cube *cube, uint common)
{
    const __global Frame *f = s->frame;
    const uint members = cube->members, guards = TARGET == CLOSED ? cube->guards : 0, cells = 1u << members;
    uint slots[SIGNATURE_BITS], guard_slots[SIGNATURE_BITS];
    for (uint k = 0; k < members; k++) slots[k] = f->slots[cube->columns[k]];
    for (uint k = 0; k < guards; k++) guard_slots[k] = f->slots[s->picked[k]];
    for (uint tile = 0; tile < cells / CELLS; tile++) cube->counts[tile] = 0;
    for (uint tile = 0; TARGET == CLOSED && tile < cells / CELLS; tile++) cube->lacked[tile] = 0;

    __global uint *counts = (__global uint *)cube->counts, *lacked = (__global uint *)cube->lacked;
    counts[cells - 1] = common;
    for (uint w = 0; w < f->words; w++) {
        if (!has_bits(s->kept[w])) continue;
        sign_word(f, slots, members, w, cube->rows);
        if (guards) sign_word(f, guard_slots, guards, w, cube->rows + SIGNATURE_BITS);
        for (uint lane = 0; lane < LANES; lane++) {
            const uint weight = WEIGHTED ? 1u << ((const __global ulong *)(f->shifts + w))[lane] : 1;
            for (ulong rest = ((const __global ulong *)(s->kept + w))[lane]; rest; rest &= rest - 1) {
                const uint bit = lowest_bit(rest), cell = transposed_short(cube->rows, lane, bit);
                counts[cell] += weight;
                if (TARGET == CLOSED)
                    lacked[cell] |= ~(cell | (uint)transposed_short(cube->rows + SIGNATURE_BITS, lane, bit) << 16);
            }
        }
    }
}

// The two ways in which cells are summed: counts are added, and sets are joined.
#define summed(a, b, are_sets) ((are_sets) ? (a) | (b) : (a) + (b))

// Add the upper half of some tiles to the lower, and return its own sum.
INLINE uint fold_half(__global uint16 *lower, uint half_tiles, bool are_sets)
{
    uint16 sum = 0;
    const __global uint16 *end = lower + half_tiles;
    do {
        UNROLL for (uint tile = 0; tile < BLOCK_TILES; tile++) {
            const uint16 upper = lower[half_tiles + tile];
            sum = summed(sum, upper, are_sets);
            lower[tile] = summed(lower[tile], upper, are_sets);
        }
    } while ((lower += BLOCK_TILES) < end);
    const uint8 eight = summed(sum.lo, sum.hi, are_sets);
    const uint4 four = summed(eight.lo, eight.hi, are_sets);
    const uint2 two = summed(four.lo, four.hi, are_sets);
    return summed(two.x, two.y, are_sets);
}

// Give each cell of a block the sum of its supersets.
INLINE void sum_block(const __global uint16 *block, uint16 *tiles, bool are_sets)
{
    UNROLL for (uint tile = 0; tile < BLOCK_TILES; tile++) {
        uint16 x = block[tile];
        x = summed(x, as_uint16(as_ulong8(x) >> 32), are_sets);
        x = summed(x, (uint16)(x.s23, 0, 0, x.s67, 0, 0, x.sab, 0, 0, x.sef, 0, 0), are_sets);
        x = summed(x, (uint16)(x.s4567, (uint4)0, x.scdef, (uint4)0), are_sets);
        tiles[tile] = summed(x, (uint16)(x.hi, (uint8)0), are_sets);
    }
    tiles[0] = summed(tiles[0], tiles[1], are_sets), tiles[2] = summed(tiles[2], tiles[3], are_sets);
    tiles[0] = summed(tiles[0], tiles[2], are_sets), tiles[1] = summed(tiles[1], tiles[3], are_sets);
}

// Every member and guard, as `lacked` numbers them.
INLINE uint all_lacked(const Cube *cube) { return ((1u << cube->members) - 1) | ((1u << cube->guards) - 1) << 16; }

// Report some subsets of the block at `first`, whose counts these are.
INLINE void report_block(SHARED Search *s, const Cube *cube, uint first, uint optional, ulong wanted,
                         const uint16 *tiles)
{
    if (!LISTING) {
        const uint required = cube->path_size - cube->optional + ones64(first ^ optional);
        tally_subsets(s, required, cube->optional + ones64(optional), wanted, 0, BLOCK_MEMBERS);
        return;
    }
    if (!wanted) return;
    const __global uint *path = s->path;
    uint size = cube->path_size;
    for (uint rest = first; rest; rest &= rest - 1, path = s->keys) {
        const uint k = lowest_bit(rest);
        add_item(s->keys, path, size++, s->frame->items[cube->columns[k]] * 2 + (optional >> k & 1));
    }
    optional = cube->optional + ones64(optional);
    list_subsets(s, path, size, optional, cube->columns, BLOCK_MEMBERS, wanted, (const uint *)tiles);
}

INLINE void finish_block(SHARED Search *s, const Cube *cube, Part part)
{
    uint16 tiles[BLOCK_TILES], lacked[BLOCK_TILES];
    ulong wanted = 0, closed = 0;
    sum_block(cube->counts + part.first / CELLS, tiles, false);
    UNROLL for (uint tile = 0; tile < BLOCK_TILES; tile++) wanted |= frequent_cells(s, tiles[tile]) << CELLS * tile;
    wanted &= ~(ulong)(part.first == 0);  // the child itself
    if (TARGET == MAXIMAL) {
        UNROLL for (uint tile = 0; tile < BLOCK_TILES; tile++) cube->counts[part.first / CELLS + tile] = tiles[tile];
        cube->frequent[part.first / BLOCK_CELLS] = wanted;
        return;
    }
    if (TARGET == CLOSED) {
        const uint others = all_lacked(cube) & ~part.first;
        sum_block(cube->lacked + part.first / CELLS, lacked, true);
        UNROLL for (uint tile = 0; tile < BLOCK_TILES; tile++)
            closed |= (ulong)true_lanes((others & ~(lacked[tile] | (PLACES + CELLS * tile))) == 0) << CELLS * tile;
        wanted &= closed;
    }
    report_block(s, cube, part.first, part.optional, wanted, tiles);
}

// Search a filled cube depth first. `optional_room` is how many perfect extensions a family may take.
INLINE void search_cube(SHARED Search *s, const Cube *cube, uint optional_room)
{
    Part waiting[CUBE_MEMBERS];
    waiting[0] = (Part){0, cube->members, 0, 0};
    uint work = 0;
    for (uint parts = 1; parts; work += 2) {
        Part part = waiting[--parts];
        for (uint k = part.members; k-- > BLOCK_MEMBERS;) {
            const uint tile = part.first / CELLS, half_tiles = (1u << k) / CELLS, upper = part.first + (1u << k);
            const uint count = fold_half(cube->counts + tile, half_tiles, false);
            const uint lacked = TARGET == CLOSED ? fold_half(cube->lacked + tile, half_tiles, true) : NONE;
            work += half_tiles / 32;
            if (count == part.count && count && ones64(part.optional) < optional_room) {
                part.first = upper;
                if (TARGET == ALL) part.optional |= 1u << k;
                continue;
            }
            const bool is_covered = TARGET == CLOSED && (all_lacked(cube) & ~upper & ~lacked) >> k;
            waiting[parts] = (Part){upper, k, part.optional, count};
            parts += (count >= s->min_count) & !is_covered;
        }
        finish_block(s, cube, part);
    }
    s->work += work;
}

// Whether a guard is frequent together with the child and this subset of its members, which has `slack` more than the
// min count. A guard that is becomes the first to be tried for the next subset.
INLINE bool has_frequent_guard(SHARED Search *s, const Cube *cube, uint subset, uint slack)
{
    const __global Frame *f = s->frame;
    const uint words = f->words;
    const __global word *rows[CUBE_MEMBERS + 1] = {f->rows + f->slots[cube->child]};
    uint size = 1;
    for (; subset; subset &= subset - 1) rows[size++] = f->rows + f->slots[cube->columns[lowest_bit(subset)]];
    // The last words have the heaviest transactions, and most guards are ruled out before the first words are needed.
    for (uint k = cube->guards, first_known = words; k--;) {
        const uint guard = s->picked[k];
        const __global word *row = f->rows + f->slots[guard];
        uint lacking = folded_with(f, cube->child) - folded_with(f, guard), w = words;
        while (w && lacking <= slack) {
            if (--w < first_known) {
                word holding = f->mask[first_known = w];
                for (uint i = 0; i < size; i++) holding &= rows[i][w];
                s->kept[w] = holding;
            }
            lacking += cell_total(shared_weight(s->kept[w], ~row[w], WEIGHTED, WEIGHTED ? f->shifts[w] : 0, false));
        }
        s->work += 1 + (words - w) / 8;
        if (lacking > slack) continue;
        s->picked[k] = s->picked[cube->guards - 1], s->picked[cube->guards - 1] = guard;
        return true;
    }
    return false;
}

// Report the frequent cells of a searched cube that no member and no guard can extend. The half without a perfect
// extension was skipped, but whatever a cell in there would rule out, so does one in the other half.
INLINE void report_maximal(SHARED Search *s, const Cube *cube)
{
    const uint blocks = (1u << cube->members) / BLOCK_CELLS;
    for (uint block = 0; block < blocks; block++) {
        const ulong frequent = cube->frequent[block];
        if (!frequent) continue;
        ulong wanted = frequent;
        UNROLL for (uint k = 0; k < BLOCK_MEMBERS; k++) wanted &= ~(frequent >> (1u << k) & subsets_lacking(k));
        for (uint rest = (blocks - 1) & ~block; rest; rest &= rest - 1)
            wanted &= ~cube->frequent[block | (rest & -rest)];
        uint16 tiles[BLOCK_TILES];
        for (ulong rest = cube->guards ? wanted : 0; rest; rest &= rest - 1) {
            const uint subset = BLOCK_CELLS * block + lowest_bit(rest);
            const uint slack = ((const __global uint *)cube->counts)[subset] - s->min_count;
            if (has_frequent_guard(s, cube, subset, slack)) wanted ^= rest & -rest;
        }
        UNROLL for (uint tile = 0; tile < BLOCK_TILES; tile++) tiles[tile] = cube->counts[BLOCK_TILES * block + tile];
        report_block(s, cube, BLOCK_CELLS * block, 0, wanted, tiles);
    }
}

// Whether all that a cube may find can be reported.
INLINE bool can_report_cube(SHARED Search *s, uint members, uint path_size, uint optional)
{
    if (path_size - optional + members > s->request.longest) return false;
    if (!LISTING) return path_size - optional + members < TALLY_REQUIRED && optional + members < TALLY_OPTIONAL;
    return s->families + (1u << members) <= s->request.family_room &&
           s->items + ((ulong)(path_size + members) << members) + RUN <= s->request.item_room;
}

// Whether a cube costs less than the frames that it spares. Those grow with the rows' length, and with the number of
// frequent subsets, which is guessed from how many of the commonest members would be frequent together by chance.
INLINE bool cube_pays(SHARED Search *s, const Cube *cube, const __global uint *counts, uint kept, uint with_all)
{
    const float own = s->frame->counts[cube->child];
    float expected = own;
    uint depth = 0;
    for (uint k = 0; k < cube->members; k++) depth += (expected *= counts[cube->columns[k]] / own) >= s->min_count;
    if (with_all >= s->min_count / 2) depth = cube->members;
    return 1UL << cube->members <= (ulong)CELLS_PER_SUBSET * (s->frame->words + 1) << min(depth, kept / 4);
}

// Leader: finish a child as a cube, if that can be done and pays. `counts` are those of its columns with it.
INLINE bool finish_as_cube(SHARED Search *s, uint child, const __global uint *counts, Picks picks, uint path_size,
                           uint optional)
{
    const __global Frame *f = s->frame;
    const uint members = picks.size - picks.guards;
    if (members < BLOCK_MEMBERS || members > CUBE_MEMBERS || picks.guards > CUBE_GUARDS || has_kin(s)) return false;
    const ulong cube_bytes = sizeof(uint) << members, row_bytes = 2 * SIGNATURE_BITS * sizeof(word);
    const ulong second_bytes = TARGET == CLOSED ? cube_bytes : TARGET == MAXIMAL ? cube_bytes / 32 : 0;
    if (!can_report_cube(s, members, path_size, optional)) return false;
    if (!has_spare_room(s, cube_bytes + second_bytes + row_bytes)) return false;

    Cube cube;
    cube.child = child, cube.guards = picks.guards, cube.members = members;
    cube.path_size = path_size, cube.optional = optional;
    for (uint k = 0; k < members; k++) cube.columns[k] = s->picked[picks.size - 1 - k];
    word kept = 0, common = 0;
    for (uint w = 0; w < f->words; w++) {
        const word holding = holding_child(f, child, w);
        word once = 0, always = holding;
        for (uint k = 0; k < members; k++) {
            const word bits = f->rows[f->slots[cube.columns[k]] + w];
            once |= bits;
            always &= bits;
        }
        kept += ones(s->kept[w] = holding & once & ~always);
        common += weight_of(f, always, w);
    }
    const uint with_all = lane_sum(common) + folded_with(f, child);
    if (TARGET == MAXIMAL && with_all >= s->min_count) return false;  // a frame sees that at once
    if (!cube_pays(s, &cube, counts, lane_sum(kept), with_all)) return false;
    s->work += f->words + lane_sum(kept) / 16 + (1u << members) / 256;

    __global uchar *top = f->top;
    cube.rows = take(&top, row_bytes);
    cube.counts = take(&top, cube_bytes);
    cube.lacked = (__global uint16 *)top, cube.frequent = (__global ulong *)top;
    for (uint block = 0; TARGET == MAXIMAL && block < (1u << members) / BLOCK_CELLS; block++) cube.frequent[block] = 0;
    fill_cube(s, &cube, with_all);
    const bool is_listed = TARGET == ALL && LISTING;
    search_cube(s, &cube, !is_listed ? NONE : path_size - optional < s->request.shortest ? 0 : MAX_OPTIONAL - optional);
    if (TARGET == MAXIMAL) report_maximal(s, &cube);
    return true;
}
