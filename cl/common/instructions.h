// Instructions that OpenCL C cannot spell, each beside its portable twin.
//
// The host defines HAS_* for what the CPU has. The compiler's own macros say what it can emit.

#include "common/team.h"

#if defined(HAS_AVX512) && defined(__AVX512BW__) && LANES == 8
#define USE_AVX512
#elif defined(HAS_AVX2) && defined(__AVX2__) && LANES == 8
#define USE_AVX2
#endif

typedef ulong unaligned_ulong __attribute__((aligned(1), may_alias));
#if LANES == 8  // Mesa builds dead code too, and dies of vectors this long
typedef uchar bytes64 __attribute__((vector_size(64), aligned(1), may_alias));
typedef char chars64 __attribute__((vector_size(64)));
typedef char chars32 __attribute__((vector_size(32)));
#endif

INLINE uint ones64(ulong x)
{
#ifdef HAS_AVX2
    return __builtin_popcountl(x);
#else
    return (uint)popcount(x);
#endif
}

// The position of the lowest set bit, or 64.
INLINE uint lowest_bit(ulong x)
{
#ifdef HAS_AVX2
    return x ? __builtin_ctzl(x) : 64;
#else
    return ones64(~x & (x - 1));
#endif
}

// A compiler that targets an older CPU than this one has no built-in for vpopcntq, but its assembler knows it.
#if defined(USE_AVX512) && defined(HAS_VPOPCNT) && defined(HAS_ASSEMBLER)
#define USE_VPOPCNT
#elif defined(USE_AVX512) || defined(USE_AVX2)
#define USE_TABLE
#define LOW_HALVES 0x0f0f0f0f0f0f0f0fUL

// Per byte, the bits that a and b share, by looking each half-byte up in a table. Only a is masked, and both are
// shifted before they meet, so that a tile does that once per row and not once per cell.
INLINE chars32 shared_by_byte(ulong4 a, ulong4 b)
{
    const chars32 table = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4,
                           0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    ulong4 low = a & LOW_HALVES, high = a >> 4 & LOW_HALVES;
#ifdef HAS_ASSEMBLER
    __asm__("" : "+x"(low), "+x"(high));  // or the compiler moves the masks back into every cell
#endif
    return __builtin_ia32_pshufb256(table, __builtin_astype(low & b, chars32)) +
           __builtin_ia32_pshufb256(table, __builtin_astype(high & b >> 4, chars32));
}

INLINE ulong4 byte_sums(chars32 bytes)
{
    return __builtin_astype(__builtin_ia32_psadbw256(bytes, __builtin_astype((ulong4)0, chars32)), ulong4);
}
#endif

// The number of set bits in each lane. PoCL's own vector popcount is ten times slower than vpopcntq.
INLINE word ones(word x)
{
#if defined(USE_VPOPCNT)
    ulong8 counts;
    __asm__("vpopcntq %1, %0" : "=v"(counts) : "v"(x));
    return counts;
#elif defined(USE_TABLE)
    return (ulong8)(byte_sums(shared_by_byte(x.lo, ~0UL)), byte_sums(shared_by_byte(x.hi, ~0UL)));
#else
    return popcount(x);
#endif
}

// Lanes that add up to the number of bits that a and b share. Unless lanes have weights, any lane may hold any bit,
// so the sum takes as few registers as it can.
#if defined(USE_TABLE) && !WIDE
#define HALF_SUMS
typedef ulong4 sum_t;
#elif LANES == 1 && !WIDE
typedef uint sum_t;
#else
typedef word sum_t;
#endif

INLINE sum_t shared_ones(word a, word b)
{
#ifdef HALF_SUMS
    return byte_sums(shared_by_byte(a.lo, b.lo) + shared_by_byte(a.hi, b.hi));
#else
    return ones(a & b);
#endif
}

#if defined(HAS_PEXT) && defined(__BMI2__)
#define USE_PEXT
#endif

// Without pext, the bits that a mask selects are packed towards bit 0 of each lane in six steps, of 1, 2, 4 ... 32
// places. Which bits move in each step depends on the mask alone (Warren, Hacker's Delight, chapter 7).
#define STEPS 6

INLINE void plan_moves(word mask, word *moves)
{
    word gaps = ~mask << 1;
    UNROLL for (uint step = 0; step < STEPS; step++) {
        word odd = gaps;  // where an odd number of gaps lie at or below
        UNROLL for (uint i = 0; i < STEPS; i++) odd ^= odd << (1 << i);
        moves[step] = odd & mask;
        mask = (mask ^ moves[step]) | moves[step] >> (1 << step);
        gaps &= ~odd;
    }
}

INLINE word apply_moves(word x, const word *moves)
{
    UNROLL for (uint step = 0; step < STEPS; step++) x = (x & ~moves[step]) | (x & moves[step]) >> (1 << step);
    return x;
}

// Eight bytes from any address, the first one lowest.
INLINE ulong load_bytes(const __global uchar *at)
{
#ifdef HAS_AVX2
    return *(const __global unaligned_ulong *)at;
#else
    return as_ulong(vload8(0, at));
#endif
}

// Bit i is set when low <= text[i] <= high, for 64 bytes that start on a multiple of 16.
INLINE ulong bytes_between(const __global uchar *text, uchar low, uchar high)
{
    const uchar span = high - low;
#if defined(USE_AVX512)
    return __builtin_ia32_cvtb2mask512((chars64)(*(const __global bytes64 *)text - low <= span));
#elif defined(USE_AVX2)
    const union { chars64 all; chars32 halves[2]; } hits = {(chars64)(*(const __global bytes64 *)text - low <= span)};
    return (uint)__builtin_ia32_pmovmskb256(hits.halves[0]) | (ulong)__builtin_ia32_pmovmskb256(hits.halves[1]) << 32;
#elif LANES == 1
    // A GPU would unpack a vector of bytes into a register each. The bounds are below 128, so no sum leaves its byte.
    ulong bits = 0;
    const __global uint4 *quads = (const __global uint4 *)text;
    const union { uint4 loaded[4]; uint each[16]; } words = {{quads[0], quads[1], quads[2], quads[3]}};
    UNROLL for (uint i = 0; i < 16; i++) {
        const uint four = words.each[i], seven_bits = four & 0x7f7f7f7f;
        const uint from = seven_bits + (0x80 - low) * 0x01010101u;
        const uint past = seven_bits + (0x7f - low - span) * 0x01010101u;
        bits |= (ulong)((from & ~past & ~four & 0x80808080) * 0x00204081u >> 28) << 4 * i;
    }
    return bits;
#else
    ulong bits = 0;
    UNROLL for (uint i = 0; i < 8; i++) {
        const ulong hits = as_ulong(vload8(i, text) - low <= span) & 0x8040201008040201UL;
        bits |= (hits * 0x0101010101010101UL) >> 56 << 8 * i;
    }
    return bits;
#endif
}

// Bit i is set when lane i of a comparison is true.
INLINE uint true_lanes(int16 comparison)
{
#ifdef USE_AVX512
    return __builtin_ia32_cvtd2mask512(comparison);
#elif defined(USE_AVX2)
    return __builtin_ia32_movmskps256(as_float8(comparison.lo)) |
           __builtin_ia32_movmskps256(as_float8(comparison.hi)) << 8;
#elif LANES == 1
    const union { int16 all; uint each[16]; } lanes = {comparison};
    uint bits = 0;
    UNROLL for (uint i = 0; i < 16; i++) bits |= lanes.each[i] & 1u << i;
    return bits;
#else
    const int16 bits =
        comparison & (int16)(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768);
    const int8 eight = bits.lo | bits.hi;
    const int4 four = eight.lo | eight.hi;
    return four.x | four.y | four.z | four.w;
#endif
}

// Bit i is set when lane i is not empty.
INLINE uint lanes_with_bits(word x)
{
#if LANES == 8
    return true_lanes((int16)(convert_int8(x != 0), (int8)0));
#else
    return x != 0;
#endif
}

#if LANES == 8
// Store values[i] for each bit i of the 16 in `selected`, side by side. Up to 16 places may be written.
INLINE void store_selected(__global uint *target, uint16 values, uint selected)
{
#if defined(USE_AVX512)
    typedef int16 unaligned __attribute__((aligned(4)));
    *(__global unaligned *)target = __builtin_ia32_compresssi512_mask(as_int16(values), as_int16(values), selected);
#elif defined(USE_AVX2) && defined(USE_PEXT)
    typedef int8 unaligned __attribute__((aligned(4)));
    UNROLL for (uint part = 0; part < 2; part++) {
        const uint own = selected >> 8 * part & 0xff;
        const ulong bytes = __builtin_ia32_pdep_di(own, 0x0101010101010101UL) * 0xff;
        const uchar8 places = as_uchar8(__builtin_ia32_pext_di(0x0706050403020100UL, bytes));
        const int8 some = as_int8(part ? values.hi : values.lo);
        *(__global unaligned *)target = __builtin_ia32_permvarsi256(some, __builtin_convertvector(places, int8));
        target += ones64(own);
    }
#else
    const union { uint16 all; uint each[16]; } lanes = {values};
    for (; selected; selected &= selected - 1) *target++ = lanes.each[lowest_bit(selected)];
#endif
}
#endif

// The same for the values first + i.
INLINE void store_places(__global uint *target, uint first, uint selected)
{
#if LANES == 8
    store_selected(target, first + (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), selected);
#else
    for (; selected; selected &= selected - 1) *target++ = first + lowest_bit(selected);
#endif
}

#ifdef HAS_AVX2
#define fetch_soon(at) __builtin_prefetch(at)
#else
#define fetch_soon(at) ((void)(at))
#endif
