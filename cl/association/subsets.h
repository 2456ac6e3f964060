// A hash table from itemsets to their counts, for a collection that holds every subset of each member.
//
//   bucket:  tag tag ... | count count ...     eight slots, one cache line; a tag of 0 marks a free slot
//
// An itemset's hash is the sum of its items' keys, so that of a subset is a subtraction away. The high half
// chooses the first bucket, and the low half is the tag. Items are never compared, yet lookups are exact:
// only members are looked up, and a member that meets its own tag on the way to a free slot reports a clash,
// after which the host starts again with other keys.

#include "common/instructions.h"

#define SLOTS 8

#if WIDE
typedef ulong8 counts8;
#define as_selection(comparison) as_ulong8(convert_long8(comparison))
#else
typedef uint8 counts8;
#define as_selection(comparison) as_uint8(comparison)
#endif

typedef struct {
    uint8 tags;
#if WIDE
    uint8 padding;
#endif
    counts8 counts;
} Bucket;

// A family's item is twice the item's number, plus 1 if it is optional. A plain itemset's is the number.
#define FAMILIES const __global long *offsets, const __global uint *items, const __global long *counts
#define TABLE __global Bucket *buckets, uint bucket_count, const __global ulong *keys

INLINE uint tag_of(ulong hash) { return (uint)hash ? (uint)hash : 1; }
INLINE uint first_bucket(ulong hash, uint bucket_count) { return (hash >> 32) * bucket_count >> 32; }
INLINE uint next_bucket(uint bucket, uint bucket_count) { return bucket + 1 < bucket_count ? bucket + 1 : 0; }

// Returns false on a clash.
INLINE bool insert(__global Bucket *buckets, uint bucket_count, ulong hash, count_t count)
{
    const uint tag = tag_of(hash);
    for (uint bucket = first_bucket(hash, bucket_count);; bucket = next_bucket(bucket, bucket_count)) {
        volatile __global uint *tags = (volatile __global uint *)&buckets[bucket].tags;
        for (uint slot = 0; slot < SLOTS; slot++) {
            // A CPU looks before it pays for an atomic. That is safe, as a tag never changes once it is set.
            uint held = GROUP == 1 ? tags[slot] : 0;
            if (held == 0) held = atomic_cmpxchg(tags + slot, 0, tag);
            if (held == tag) return false;
            if (held == 0) {
                ((__global count_t *)&buckets[bucket].counts)[slot] = count;
                return true;
            }
        }
    }
}

// A member's count. The search for anything else ends at a free slot, and most likely gives 0.
INLINE count_t look_up(const __global Bucket *buckets, uint bucket_count, ulong hash)
{
    for (uint bucket = first_bucket(hash, bucket_count);; bucket = next_bucket(bucket, bucket_count)) {
        const uint8 tags = buckets[bucket].tags;
#if LANES == 8
        counts8 found = buckets[bucket].counts & as_selection(tags == tag_of(hash));
        found.lo |= found.hi;
        found.lo.lo |= found.lo.hi;
        const count_t count = found.s0 | found.s1;
#else
        // A GPU reads only the count that it needs.
        const union { uint8 all; uint each[SLOTS]; } held = {tags};
        uint slot = SLOTS;
        UNROLL for (uint i = 0; i < SLOTS; i++) slot = held.each[i] == tag_of(hash) ? i : slot;
        const count_t count = slot < SLOTS ? ((const __global count_t *)&buckets[bucket].counts)[slot] : 0;
#endif
        if (count || tags.s7 == 0) return count;
    }
}
