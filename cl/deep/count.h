// Counting transactions that may have weights.
//
//   shifts   0 0 0 0 0 0 0 0 | 0 0 0 1 1 2 5 5     Every transaction in a lane has the weight 2^shift. Shifts never
//            a plain word                          fall along a row, so the words that need no shift come first.

#include "deep/layout.h"

#ifndef COUNTING
#define COUNTING PLAIN_COUNTS
#endif
#define WEIGHTED (COUNTING != PLAIN_COUNTS)
#define WIDE (COUNTING == WIDE_COUNTS)  // for the headers of common/, none of which may come before this one

#include "common/tile.h"

// Where a second loop, for the plain words, repays its code.
#define SPARES_SHIFTS (WEIGHTED && !WIDE && GROUP == 1)

#ifdef USE_TABLE
typedef ulong4 cell_sum;
#else
typedef sum_t cell_sum;
#endif

// A word is two registers on AVX2, so rows that end in the first half of a word are spared the second.
#ifdef USE_AVX2
#define HAS_HALVES 1
#define first_half(x) (word)((x).lo, (ulong4)0)
#else
#define HAS_HALVES 0
#define first_half(x) (x)
#endif

// Lanes that add up to the weight of the transactions that a and b share. The two flags must be constants.
INLINE cell_sum shared_weight(word a, word b, bool shifted, word shifts, bool halved)
{
    if (halved) b = first_half(b);
#if !WIDE
    if (!shifted) return shared_ones(a, b);
#endif
#ifdef USE_TABLE
    return (byte_sums(shared_by_byte(a.lo, b.lo)) << shifts.lo) + (byte_sums(shared_by_byte(a.hi, b.hi)) << shifts.hi);
#else
    return shared_ones(a, b) << (cell_sum)shifts;
#endif
}

INLINE count_t cell_total(cell_sum sum)
{
#ifdef USE_TABLE
    return sum.x + sum.y + sum.z + sum.w;
#else
    return lane_sum(sum);
#endif
}

// A GPU keeps the 64-bit counts of a tile apart, as Mesa cannot build vectors that long.
#define TILES_ARE_VECTORS (!WIDE || LANES == 8)
#if !WIDE
typedef uint16 tile_counts;
#define cell_totals tile_totals
#elif TILES_ARE_VECTORS
typedef ulong16 tile_counts;

INLINE tile_counts cell_totals(const cell_sum *sums)
{
    union { ulong each[CELLS]; tile_counts all; } totals;
    UNROLL for (uint cell = 0; cell < CELLS; cell++) totals.each[cell] = cell_total(sums[cell]);
    return totals.all;
}
#endif

// Bit i is set when a comparison of 16 counts holds for the i-th.
#if WIDE
#define true_counts(comparison) true_lanes(convert_int16(comparison))
#else
#define true_counts true_lanes
#endif

// Add to a count that only this team touches. It is kept as two halves, since 64-bit atomics are optional.
INLINE void team_add_count(SHARED uint *halves, count_t amount)
{
    const uint low = amount, before = team_add(halves, low);
    if (WIDE) (void)team_add(halves + 1, (uint)((ulong)amount >> 32) + (before + low < low));
}

INLINE count_t count_of_halves(SHARED const uint *halves) { return WIDE ? upsample(halves[1], halves[0]) : halves[0]; }

INLINE bool has_bits(word x)
{
#if defined(USE_AVX2) || defined(USE_AVX512)
    const long4 either = as_long4(x.lo | x.hi);
    return !__builtin_ia32_ptestz256(either, either);
#elif LANES == 8
    const ulong4 four = x.lo | x.hi;
    return (four.x | four.y | four.z | four.w) != 0;
#else
    return x != 0;
#endif
}

// The position of the highest set bit, of which there must be one.
INLINE uint highest_bit(ulong x)
{
#ifdef HAS_AVX2
    return 63 - __builtin_clzl(x);
#else
    return 63 - (uint)clz(x);
#endif
}
