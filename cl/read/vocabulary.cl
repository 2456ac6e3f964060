// The vocabulary: a hash table, with linear probing, from words to their codes.
//
// A word of up to seven bytes is its own key. A longer one has a hash as its key, and is compared with
// its text in the heap, where every word ends with a zero byte. Looking up never writes to the table:
// the host picks the distinct misses, and only then are they inserted, so no work-item waits for another.

#include "read/tokens.h"

#define LONG_WORD (0xffUL << 56)
#define SWEEP (LANES == 8 ? 128 : 1)  // words whose slots are fetched before the first is compared

typedef struct {
    ulong key;
    uint code;  // 0 in an empty slot
    uint text_at;
} Slot;

// The bits of the bytes that come before the first one below `stop`.
INLINE ulong bits_before_stop(ulong bytes, uint stop)
{
    const ulong stops = (bytes - EACH_BYTE(stop)) & ~bytes & EACH_BYTE(0x80);
    return ((stops & -stops) >> 7) - 1;
}

INLINE ulong scramble(ulong x)
{
    x *= 0x9e3779b97f4a7c15UL;
    return (x ^ x >> 32) * 0xd6e8feb86659fd93UL;
}

INLINE uint home_slot(ulong key, uint slot_mask)
{
    return (key * 0x9e3779b97f4a7c15UL >> 32) * (slot_mask + 1UL) >> 32;
}

INLINE ulong key_of(const __global uchar *text, uint stop, uint *length)
{
    ulong bytes = load_bytes(text), kept = bits_before_stop(bytes, stop), key = bytes & kept;
    uint at = 0;
    while (kept == ~0UL) {
        bytes = load_bytes(text + (at += 8));
        kept = bits_before_stop(bytes, stop);
        key = (scramble(key) >> 8 ^ scramble(key + (bytes & kept))) >> 8 | LONG_WORD;
    }
    *length = at + ones64(kept) / 8;
    return key;
}

INLINE bool same_text(const __global uchar *text, uint length, const __global uchar *known)
{
    uint at = 0;
    for (; at + 8 <= length; at += 8)
        if (load_bytes(text + at) != load_bytes(known + at)) return false;
    return (load_bytes(text + at) & ((1UL << 8 * (length - at)) - 1)) ==
           (load_bytes(known + at) & (~0UL >> 8 * (7 - (length - at))));
}

// The code of a pending word, or the same pending code if the word is not known.
INLINE uint find(const __global uchar *text, uint stop, uint code, const __global Slot *slots, uint slot_mask,
                 const __global uchar *heap)
{
    const __global uchar *start = text + (code - PENDING);
    uint length;
    const ulong key = key_of(start, stop, &length);
    for (uint at = home_slot(key, slot_mask); slots[at].code; at = (at + 1) & slot_mask)
        if (slots[at].key == key && (length < 8 || same_text(start, length, heap + slots[at].text_at)))
            return slots[at].code;
    return code;
}

// Replace each pending code whose word is known, and report each part's largest code. Most words are short and
// in their home slot: a first sweep settles those without a branch, so that many reads of the table are in flight.
KERNEL look_up(uint parts, const __global uchar *text, uint stop, __global uint *codes, uint size,
               const __global Slot *slots, uint slot_mask, const __global uchar *heap, __global uint *largest)
{
    TAKE_TASK(part, parts);
    const uint end = part_start(size, part + 1, parts);
    uint top = 0;
    for (uint first = part_start(size, part, parts); first < end; first += SWEEP) {
        const uint count = min((uint)SWEEP, end - first);
        __global uint *own = codes + first;
        ulong keys[SWEEP];
        uint homes[SWEEP], unsettled[SWEEP + 1], left = 0;
        for (uint i = 0; i < count; i++) {
            const ulong head = load_bytes(text + (max(own[i], PENDING) - PENDING)), kept = bits_before_stop(head, stop);
            keys[i] = (head & kept) | kept >> 63 << 63;  // the top bit rules a long word out
            homes[i] = home_slot(keys[i], slot_mask);
            fetch_soon(slots + homes[i]);
        }
        for (uint i = 0; i < count; i++) {
            const Slot slot = slots[homes[i]];
            const uint settles = -(uint)((own[i] >= PENDING) & (slot.key == keys[i]) & (keys[i] - 1 < 1UL << 56));
            const uint code = own[i] = bitselect(own[i], slot.code, settles);
            top = max(top, code & ((code >> 31) - 1));
            unsettled[left] = i;
            left += code >> 31;
        }
        for (uint i = 0; i < left; i++)
            top = max(top, own[unsettled[i]] = find(text, stop, own[unsettled[i]], slots, slot_mask, heap));
    }
    largest[part] = top;
}

// The key and the length of each pending word.
KERNEL describe(uint words, const __global uchar *text, uint stop, const __global uint *pending, __global ulong *keys,
                __global uint *lengths)
{
    TAKE_TASK(i, words);
    uint length;
    keys[i] = key_of(text + (pending[i] - PENDING), stop, &length);
    lengths[i] = length;
}

// Add words that are all new and all different.
KERNEL insert(uint parts, const __global ulong *keys, const __global uint *text_at, uint words, uint first_code,
              __global Slot *slots, uint slot_mask)
{
    TAKE_TASK(part, parts);
    for (uint i = part_start(words, part, parts); i < part_start(words, part + 1, parts); i++) {
        uint at = home_slot(keys[i], slot_mask);
        fetch_soon(slots + home_slot(keys[min(i + 16, words - 1)], slot_mask));
        while (atomic_cmpxchg(&slots[at].code, 0, first_code + i)) at = (at + 1) & slot_mask;
        slots[at].key = keys[i];
        slots[at].text_at = text_at[i];
    }
}

// The first code of the token at each position, LANES tokens per work-item.
KERNEL classify(uint groups, const __global uchar *text, uint stop, __global uint *codes)
{
    TAKE_TASK(group, groups);
    ulong heads[LANES];
    UNROLL for (uint lane = 0; lane < LANES; lane++) heads[lane] = load_bytes(text + codes[group * LANES + lane]);
    store_lanes(token_codes(load_lanes(heads), load_lanes(codes + group * LANES), stop), codes + group * LANES);
}
