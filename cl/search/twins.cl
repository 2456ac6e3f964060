// Hash each row's column of transactions, so that rows with equal columns can be found. Such rows have the same
// form in every chunk, so a bitmap and a list need not hash alike.

#include "common/chunk.h"

// The last step of SplitMix64.
INLINE ulong scrambled(ulong x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9UL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebUL;
    return x ^ x >> 31;
}

// `salt` tells this chunk from the others.
KERNEL hash_rows(uint rows, CHUNK, uint salt, __global ulong *hashes)
{
    TAKE_TASK(row, rows);
    const Span span = spans[row];
    const ulong base = (ulong)salt << 16;
    ulong hash = 0;
    if (is_bitmap(span, width)) {
        for (uint w = 0; w < width; w++) hash += scrambled(scrambled(base + w) ^ bitmaps[span.start + w]);
    } else {
        for (uint i = 0; i < span.count; i++) hash += scrambled(base + tid_values[span.start + i]);
    }
    hashes[row] += hash;
}
