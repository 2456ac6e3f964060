// Write random transactions as FIMI text. Each work-item writes one block, from a random stream that depends only on
// the seed and the block's number. All arithmetic is in integers, so every device writes the same bytes.
//
//   text:     block 0 | lines ... spare | block 1 | ...     a block ends with the line that passes BLOCK_BYTES
//   sets:     block 0 | top | middle | leaves | block 1 ... all zero between transactions
//   members:  group 0 | group 1 | ...                       group g is members[starts[g] .. starts[g + 1])
//
// A group is a pattern in Quest data, and a topic's words in documents. A probability is a fraction of 2^32.
//
// The host defines BLOCK_BYTES, BLOCK_STRIDE (that plus the longest line), and TOP_WORDS, MIDDLE_WORDS and
// LEAF_WORDS (the sizes of a set's levels).

#include "common/instructions.h"

// SplitMix64.
INLINE ulong next_random(ulong *state)
{
    ulong z = *state += 0x9E3779B97F4A7C15UL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9UL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBUL;
    return z ^ (z >> 31);
}

INLINE uint below(uint random, uint limit) { return (uint)(((ulong)random * limit) >> 32); }

INLINE bool happens(ulong *state, uint probability) { return (uint)next_random(state) < probability; }

// Walker's alias method. Row i of a table is (the chance to keep i, the outcome otherwise).
INLINE uint draw(ulong *state, __global const uint2 *table, uint rows)
{
    ulong random = next_random(state);
    uint row = below((uint)(random >> 32), rows);
    uint2 entry = table[row];
    return select(entry.y, row, (uint)((uint)random < entry.x));
}

// The items of one transaction, as three levels of bitmaps: a bit above marks a word below that is not empty.
// Walking it drops repeats and sorts, in time that follows the transaction and not the number of items.
typedef struct {
    __global ulong *top, *middle, *leaves;
} Set;

INLINE Set own_set(__global ulong *sets)
{
    __global ulong *top = sets + get_global_id(0) * (TOP_WORDS + MIDDLE_WORDS + LEAF_WORDS);
    Set set = {top, top + TOP_WORDS, top + TOP_WORDS + MIDDLE_WORDS};
    return set;
}

// Add the item if `wanted` is 1. A branch on a random bit would cost more than the three writes.
INLINE void add(Set set, uint item, ulong wanted)
{
    set.leaves[item >> 6] |= wanted << (item & 63);
    set.middle[item >> 12] |= wanted << (item >> 6 & 63);
    set.top[item >> 18] |= wanted << (item >> 12 & 63);
}

INLINE ulong take(__global ulong *at)
{
    ulong bits = *at;
    *at = 0;
    return bits;
}

// Write an item below 10^7 and a space, and return the end. It touches eight bytes whatever the length.
INLINE __global uchar *write_item(__global uchar *out, uint item)
{
    // Split into two halves, four pairs, then eight digits, with the leading digit in the lowest byte.
    ulong halves = item / 10000 | (ulong)(item % 10000) << 32;
    ulong hundreds = (halves * 10486 >> 20) & 0x0000007F0000007FUL;
    ulong pairs = hundreds | (halves - 100 * hundreds) << 16;
    ulong tens = (pairs * 103 >> 10) & 0x000F000F000F000FUL;
    ulong digits = (tens | (pairs - 10 * tens) << 8) >> 8;
    uint zeros = lowest_bit(digits | 1UL << 48) / 8;
    ulong text = (digits | 0x2030303030303030UL) >> 8 * zeros;
#ifdef __ENDIAN_LITTLE__
    vstore8(as_uchar8(text), 0, out);
#else
    vstore8(as_uchar8(text).s76543210, 0, out);
#endif
    return out + 8 - zeros;
}

// Write a set that is not empty as one line, and empty it.
INLINE __global uchar *write_line(__global uchar *out, Set set)
{
    for (uint t = 0; t < TOP_WORDS; t++)
        for (ulong top = take(set.top + t); top; top &= top - 1) {
            uint m = t * 64 + lowest_bit(top);
            for (ulong middle = take(set.middle + m); middle; middle &= middle - 1) {
                uint l = m * 64 + lowest_bit(middle);
                for (ulong leaf = take(set.leaves + l); leaf; leaf &= leaf - 1)
                    out = write_item(out, l * 64 + lowest_bit(leaf));
            }
        }
    out[-1] = '\n';
    return out;
}

// Where a work-item stands in its block.
typedef struct {
    __global uchar *start, *end;
    ulong state;
    uint lines;
} Block;

INLINE Block open_block(__global uchar *text, ulong seed, ulong first_block)
{
    ulong mixed = next_random(&seed) + first_block + get_global_id(0);
    __global uchar *start = text + get_global_id(0) * BLOCK_STRIDE;
    Block block = {start, start, next_random(&mixed), 0};
    return block;
}

// Append the set as a line. Once the block is full, record its (bytes, lines) and return false.
INLINE bool append(Block *block, Set set, __global uint2 *sizes)
{
    block->end = write_line(block->end, set);
    block->lines++;
    uint bytes = (uint)(block->end - block->start);
    if (bytes < BLOCK_BYTES) return true;
    sizes[get_global_id(0)] = (uint2)(bytes, block->lines);
    return false;
}

// Agrawal and Srikant (1994), section 2.4.3: fill each transaction with weighted, corrupted patterns.
KERNEL quest(__global uchar *text, __global uint2 *sizes, __global ulong *sets, ulong seed, ulong first_block,
             __global const uint2 *lengths, uint length_count, __global const uint2 *patterns, uint pattern_count,
             __global const uint *starts, __global const uint *members, __global const uint *corruption)
{
    Block block = open_block(text, seed, first_block);
    Set set = own_set(sets);
    uint pattern = 0, kept = 0;  // kept > 0: the pattern did not fit, and waits for the next transaction
    do {
        uint length = draw(&block.state, lengths, length_count), filled = 0;
        while (filled < length) {
            if (!kept) {
                pattern = draw(&block.state, patterns, pattern_count);
                kept = starts[pattern + 1] - starts[pattern];
                while (kept > 1 && happens(&block.state, corruption[pattern])) kept--;
            }
            if (filled && filled + kept > length && happens(&block.state, 1U << 31)) break;
            filled += kept;
            // Selection sampling: any `kept` of the pattern's items are as likely as any others.
            for (uint i = starts[pattern], end = starts[pattern + 1]; i < end; i++) {
                uint wanted = below((uint)next_random(&block.state), end - i) < kept;
                add(set, members[i], wanted);
                kept -= wanted;
            }
        }
    } while (append(&block, set, sizes));
}

// Each document has one topic. A word comes from that topic, or else from the whole vocabulary, where band b holds
// the equally likely words bounds[b] .. bounds[b + 1].
KERNEL documents(__global uchar *text, __global uint2 *sizes, __global ulong *sets, ulong seed, ulong first_block,
                 __global const uint2 *lengths, uint length_count, __global const uint2 *topics, uint topic_count,
                 __global const uint *starts, __global const uint *members, __global const uint2 *bands,
                 uint band_count, __global const uint *bounds, uint topic_share)
{
    Block block = open_block(text, seed, first_block);
    Set set = own_set(sets);
    do {
        uint length = draw(&block.state, lengths, length_count), topic = draw(&block.state, topics, topic_count);
        uint first = starts[topic], size = starts[topic + 1] - first, topical = below(topic_share, length);
        for (uint i = 0; i < topical; i++)
            add(set, members[first + below((uint)next_random(&block.state), size)], 1);
        for (uint i = topical; i < length; i++) {
            uint band = draw(&block.state, bands, band_count);
            add(set, bounds[band] + below((uint)next_random(&block.state), bounds[band + 1] - bounds[band]), 1);
        }
    } while (append(&block, set, sizes));
}
