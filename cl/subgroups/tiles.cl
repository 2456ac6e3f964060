// Count the candidates of a level by prefix class, as search/product.cl does, with the terms of totals.h.
//
// A numeric outcome is counted as the least or the most in its lane, so its totals are bounds, at the price of a
// count. They are close, because transactions are stored in the order of their outcomes.
//
// A prefix holds few of the transactions. Where it pays, a CPU first packs those into fewer lanes:
//
//   prefix   0 1 0 0 | 0 0 0 0 | 1 0 1 0 | 1 1 0 0       Empty lanes are skipped. No lane is split, so that
//   row      a b c d | e f g h | i j k l | m n o p       a packed lane has bounds on its outcomes too.
//   packed   b i k . | m n . .

#include "common/chunk.h"
#include "common/tile.h"
#include "subgroups/totals.h"

#if GROUP == 1 && LANES == 8 && defined(USE_PEXT)
#define PACKS
#endif

typedef struct {
    uint first, last;  // the itemsets of the class
    uint left, right;  // the first itemset of each side of the tile
} Tile;

// The rows of the last items of TILE itemsets of a class, from `start` on.
INLINE TileSide side_of(const __global word *rows, uint pitch, const __global uint *itemsets, uint length, uint start,
                        uint last)
{
    TileSide side;
    UNROLL for (uint k = 0; k < TILE; k++)
        side.row[k] = rows + itemsets[(min(start + k, last) + 1) * length - 1] * pitch;
    return side;
}

// One term of a tile's cells. `factors` has that term for each lane, unless it is a plain count.
INLINE void sum_tile(ulong *cells, const TileSide *a, const TileSide *b, uint words, const SHARED word *prefix,
                     bool is_packed, const __global word *factors, bool is_count)
{
    if (is_count) {
        sum_t sums[CELLS] = {0};
        uint counts[CELLS];
        TEAM_FOR(w, 0, words) add_to_tile(sums, a, b, w, is_packed ? ~(word)0 : prefix[w], 0);
        vstore16(tile_totals(sums), 0, counts);
        UNROLL for (uint cell = 0; cell < CELLS; cell++) cells[cell] = counts[cell];
        return;
    }
    UNROLL for (uint i = 0; i < TILE; i++) {
        word sums[TILE] = {0};
        TEAM_FOR(w, 0, words) {
            // The masks change nothing, and let the compiler multiply 32 bits by 32.
            const word left = is_packed ? a->row[i][w] : a->row[i][w] & prefix[w], factor = factors[w] & 0xffffffffUL;
            UNROLL for (uint j = 0; j < TILE; j++) sums[j] += (ones(left & b->row[j][w]) & 0xffffffffUL) * factor;
        }
        UNROLL for (uint j = 0; j < TILE; j++) cells[i * TILE + j] = lane_sum(sums[j]);
    }
}

#ifdef PACKS
#define MOST_STRIPS 256    // of TILE itemsets each, in a class that is packed
#define STEP_COST 3        // of packing one lane of a row, where counting one word of one cell costs CELL_COST
#ifdef USE_VPOPCNT
#define CELL_COST 2
#else
#define CELL_COST 7
#endif
#define PLAN_COST 5        // rows that could be packed in the time that a plan takes
#define LANE_TOLERANCE 4   // in standard deviations over the root of the prefix's count; see plan_packing

typedef struct {
    ulong mask;
    ushort source, target;  // lanes
    uint shift;             // where in the target its bits go
} Step;

typedef struct {
    uint size, words;  // of the steps, and of a packed row; no words if the class is not packed
    Step steps[MAX_WIDTH];
    uchar is_done[MOST_STRIPS];
} Packing;

// Lanes whose outcomes lie far apart are not merged. A bound is then out by about the standard error of a candidate
// with a sixteenth of the prefix's transactions. `tolerance` is the standard deviation over the root of the chunks.
INLINE void plan_packing(Packing *packing, const word *prefix, uint lanes, const __global ulong *terms, uint stride,
                         float tolerance)
{
    const unaligned_ulong *masks = (const unaligned_ulong *)prefix;
    uint size = 0, kept = 0;
    for (uint w = 0; w < lanes; w++) {
        packing->steps[size].mask = masks[w];
        packing->steps[size].source = w;
        size += masks[w] != 0;
        kept += ones64(masks[w]);
    }
    const ulong widest = LANE_TOLERANCE * tolerance * rsqrt(kept + 1.0f);
    ulong low = ULONG_MAX, high = 0;
    uint target = 0, filled = 0;
    for (uint i = 0; i < size; i++) {
        Step *step = packing->steps + i;
        const uint bits = ones64(step->mask);
        bool fits = filled + bits <= 64;
        if (NUMERIC) {
            const ulong least = terms[LEAST * stride + step->source], most = terms[MOST * stride + step->source];
            fits &= i == 0 || max(high, most) - min(low, least) <= widest;
            low = fits ? min(low, least) : least;
            high = fits ? max(high, most) : most;
        }
        step->target = target += !fits;
        step->shift = fits ? filled : 0;
        filled = step->shift + bits;
    }
    packing->size = size;
    packing->words = target / LANES + 1;
}

// The packed rows of a strip, which are made when they are first needed.
INLINE TileSide packed_side(Packing *packing, TileSide plain, uint strip, __global word *packed)
{
    __global word *first = packed + strip * TILE * packing->words;
    TileSide side;
    UNROLL for (uint k = 0; k < TILE; k++) side.row[k] = first + k * packing->words;
    if (packing->is_done[strip]) return side;
    packing->is_done[strip] = 1;
    ulong lane[TILE] = {0};
    UNROLL for (uint k = 0; k < TILE; k++) first[(k + 1) * packing->words - 1] = 0;
    for (uint i = 0; i < packing->size; i++) {
        const Step step = packing->steps[i];
        const ulong earlier = step.shift ? ~0UL : 0;
        UNROLL for (uint k = 0; k < TILE; k++) {
            const ulong source = ((const __global unaligned_ulong *)plain.row[k])[step.source];
            const ulong bits = __builtin_ia32_pext_di(source, step.mask);
            ((__global unaligned_ulong *)side.row[k])[step.target] = lane[k] = (lane[k] & earlier) | bits << step.shift;
        }
    }
    return side;
}

// One term of each packed lane. Every term but LEAST is an upper bound.
INLINE void pack_term(const Packing *packing, const __global ulong *factors, bool is_least,
                      __global unaligned_ulong *packed)
{
    ulong bound = 0;
    for (uint i = 0; i < packing->size; i++) {
        const Step step = packing->steps[i];
        const ulong own = factors[step.source];
        packed[step.target] = bound = !step.shift ? own : is_least ? min(bound, own) : max(bound, own);
    }
}
#endif

// Add the wanted terms of tiles first_tile <= i < end_tile to totals[tile][wanted term][cell]. COUNT is wanted first.
// Each team has `room` lanes of `scratch` for packed rows.
KERNEL bound_tiles(VIEW, uint shift, const __global ulong *terms, const __global uint *wanted, uint wanted_size,
                   __global ulong *scratch, uint room, float tolerance, const __global uint *itemsets, uint length,
                   const __global Tile *tiles, uint first_tile, uint end_tile, __global ulong *totals)
{
    SHARED word prefix[MAX_WIDTH / LANES];  // each work-item reads only the words that it wrote
    SHARED ulong partial[GROUP * MOST_TERMS];
    const __global word *rows = (const __global word *)view;
    const uint words = lanes / LANES, pitch = stride / LANES;
    const uint end = first_tile + part_start(end_tile - first_tile, TEAM + 1, TEAMS);
#ifdef PACKS
    Packing packing;
    __global word *packed_factors = (__global word *)(scratch + TEAM * room);
#endif

    for (uint start = first_tile + part_start(end_tile - first_tile, TEAM, TEAMS), stop; start < end; start = stop) {
        const Tile class = tiles[start];
        for (stop = start + 1; stop < end && tiles[stop].first == class.first;) stop++;

        for (uint place = 0; place < wanted_size; place++) {
            const uint term = wanted[place];
            const bool is_count = !NUMERIC || term == COUNT;
            const __global word *factors = (const __global word *)terms + term * pitch;
            if (is_count) {  // the positives are counted as a prefix of their own
                TEAM_FOR(w, 0, words) {
                    word common = rows[SCOPE * pitch + w] & rows[(term == COUNT ? SCOPE : POSITIVES) * pitch + w];
                    for (uint k = 0; k + 1 < length; k++)
                        common &= rows[itemsets[class.first * length + k] * pitch + w];
                    prefix[w] = common;
                }
            }
#ifdef PACKS
            if (is_count) {
                const uint strips = (class.last - class.first) / TILE + 1, used = min(strips, 2 * (stop - start));
                const ulong word_cost = (ulong)(stop - start) * CELLS * CELL_COST * (NUMERIC ? 2 * wanted_size - 1 : 1);
                packing.words = 0;
                if (strips <= MOST_STRIPS && word_cost > PLAN_COST * STEP_COST * LANES) {
                    plan_packing(&packing, prefix, lanes, terms, stride, tolerance);
                    const bool pays = (words - packing.words) * word_cost > used * TILE * packing.size * STEP_COST;
                    if (!pays || (strips * TILE + 1) * packing.words * LANES > room) packing.words = 0;
                    for (uint strip = 0; strip < strips; strip++) packing.is_done[strip] = 0;
                }
            } else if (packing.words) {
                pack_term(&packing, (const __global ulong *)factors, term == LEAST, (__global ulong *)packed_factors);
            }
            if (packing.words && !packing.size) continue;  // no transaction here holds the prefix
#endif
            for (uint i = start; i < stop; i++) {
                const Tile tile = tiles[i];
                TileSide a = side_of(rows, pitch, itemsets, length, tile.left, tile.last);
                TileSide b = side_of(rows, pitch, itemsets, length, tile.right, tile.last);
                ulong cells[CELLS];
#ifdef PACKS
                if (packing.words) {
                    a = packed_side(&packing, a, (tile.left - tile.first) / TILE, packed_factors + packing.words);
                    b = packed_side(&packing, b, (tile.right - tile.first) / TILE, packed_factors + packing.words);
                    sum_tile(cells, &a, &b, packing.words, prefix, true, packed_factors, is_count);
                } else
#endif
                    sum_tile(cells, &a, &b, words, prefix, false, factors, is_count);
                __global ulong *target = totals + ((size_t)i * wanted_size + place) * CELLS;
                UNROLL for (uint cell = 0; cell < CELLS; cell += MOST_TERMS)
                    add_team_sums(target + cell, cells + cell, MOST_TERMS, shift, partial);
            }
        }
    }
}
