// Transposing a block of 64 words, in every lane at once: from a word of each of 64 rows to the bits that each
// transaction has in those rows, or back (Warren, Hacker's Delight, chapter 7). Only CPUs do this.

#include "deep/count.h"

// Three of the six steps of a transposition, on eight words that lie `apart` from each other.
INLINE void exchange_bits(__global word *words, uint apart)
{
    word own[8];
    UNROLL for (uint i = 0; i < 8; i++) own[i] = words[i * apart];
    UNROLL for (uint step = 1; step < 8; step *= 2) {
        const uint distance = step * apart;
        const ulong low_runs = ~0UL / ((1UL << distance) + 1);  // runs of `distance` ones and zeros in turn
        UNROLL for (uint i = 0; i < 8; i++) {
            if (i & step) continue;
            const word moved = (own[i] >> distance ^ own[i + step]) & low_runs;
            own[i + step] ^= moved;
            own[i] ^= moved << distance;
        }
    }
    UNROLL for (uint i = 0; i < 8; i++) words[i * apart] = own[i];
}

// In each lane, bit j of word i changes places with bit i of word j.
static void transpose(__global word *block)
{
    for (uint i = 0; i < 8; i++) exchange_bits(block + i, 8);
    for (uint i = 0; i < 8; i++) exchange_bits(block + 8 * i, 1);
}

// Where a transposed block has the transaction that was at this bit of this lane.
INLINE __global ulong *transposed_at(__global word *block, uint lane, uint bit)
{
    return (__global ulong *)(block + bit) + lane;
}

// The same within every 16 bits of 16 words.
INLINE void transpose_shorts(__global word *block)
{
    exchange_bits(block, 1), exchange_bits(block + 8, 1);
    UNROLL for (uint i = 0; i < 8; i++) {
        const word moved = (block[i] >> 8 ^ block[i + 8]) & 0x00ff00ff00ff00ffUL;
        block[i + 8] ^= moved;
        block[i] ^= moved << 8;
    }
}

typedef ushort any_ushort __attribute__((may_alias));

INLINE uint transposed_short(const __global word *block, uint lane, uint bit)
{
    return ((const __global any_ushort *)block)[4 * lane + bit % 16 * 4 * LANES + bit / 16];
}
