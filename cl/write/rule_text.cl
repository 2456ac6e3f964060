// Write rules as lines of the fimi format.
//
//   4 9 -> 12 (37, 0.5138)      the antecedent, the consequent, the count and the confidence, rounded down
//
// A piece is a label and a space. All the rules of one itemset have lines of one size, and mostly of the same
// text, so a CPU spells an itemset once and then copies runs of it.

#include "common/instructions.h"
#include "write/decimal.h"

#define FIXED_BYTES 14  // "-> ", "(", ", 0.5138)" and the line's end
#define SLACK 64        // bytes past its end that a fast copy may read and write
#define LONGEST_SPELLED 448

typedef uchar bytes16 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uchar bytes32 __attribute__((vector_size(32), aligned(1), may_alias));

// Rule r splits itemset owners[r]. Its mask is `words` words, and bit i is set when item i is in the consequent.
#define RULES uint rules, const __global uint *offsets, const __global uint *items, const __global count_t *counts, \
              const __global uint *owners, uint words, const __global uint *masks,                                  \
              const __global count_t *antecedent_counts, const __global uchar *heap, const __global uint *starts

INLINE long line_size(const __global uint *own, uint size, count_t count, const __global uint *starts)
{
    long bytes = FIXED_BYTES + digits_of(count);
    for (uint i = 0; i < size; i++) bytes += starts[own[i] + 1] - starts[own[i]];
    return bytes;
}

// The bytes of each part: part p is the rules from p * part_size on.
KERNEL measure_rules(uint parts, uint part_size, RULES, __global long *sizes)
{
    TAKE_TASK(part, parts);
    long bytes = 0, line = 0;
    for (uint r = part * part_size, end = min(rules, r + part_size), last = NONE; r < end; last = owners[r++]) {
        const uint owner = owners[r];
        if (owner != last)
            line = line_size(items + offsets[owner], offsets[owner + 1] - offsets[owner], counts[owner], starts);
        bytes += line;
    }
    sizes[part] = bytes;
}

// floor(10000 * count / whole), where count <= whole < 2^62.
INLINE uint ten_thousandths(count_t count, count_t whole)
{
#if WIDE
    uint quotient = 0;
    ulong rest = 0;
    for (int bit = 13; bit >= 0; bit--) {  // long multiplication by 10000, dividing on the way
        rest = 2 * rest + (10000 >> bit & 1 ? count : 0);
        quotient = 2 * quotient + rest / whole;
        rest %= whole;
    }
    return quotient;
#else
    return 10000UL * count / whole;
#endif
}

// "0.5138)" and the line's end, the first byte lowest.
INLINE ulong confidence_text(count_t count, count_t antecedent_count)
{
    const uint share = ten_thousandths(count, antecedent_count), fraction = share == 10000 ? 0 : share;
    const uint pairs = fraction / 100 | fraction % 100 << 16, tens = pairs * 103 >> 10 & 0x000f000f;
    const ulong digits = tens | (pairs - 10 * tens) << 8;
    return as_ulong((uchar8)('0', '.', '0', '0', '0', '0', ')', '\n')) + (share == 10000) + (digits << 16);
}

// "(37, " at `text`. A macro, as that may be of any address space.
#define SPELL_COUNT(text, count, digits)                                                   \
    do {                                                                                   \
        count_t rest = (count);                                                            \
        (text)[0] = '(', (text)[(digits) + 1] = ',', (text)[(digits) + 2] = ' ';           \
        for (uint d = (digits); d; d--, rest /= 10) (text)[d] = '0' + rest % 10;           \
    } while (0)

// Any rule, a byte at a time. Returns the end of the line.
INLINE __global uchar *write_rule(__global uchar *text, const __global uint *own, uint size, const __global uint *mask,
                                  count_t count, count_t antecedent_count, const __global uchar *heap,
                                  const __global uint *starts)
{
    for (uint side = 0; side < 2; side++) {
        if (side) *text++ = '-', *text++ = '>', *text++ = ' ';
        for (uint i = 0; i < size; i++)
            if ((mask[i / 32] >> i % 32 & 1) == side)
                for (uint at = starts[own[i]], end = starts[own[i] + 1]; at < end; at++) *text++ = heap[at];
    }
    const uint digits = digits_of(count);
    SPELL_COUNT(text, count, digits);
    vstore8(as_uchar8(confidence_text(count, antecedent_count)), 0, text + digits + 3);
    return text + digits + 11;
}

#if GROUP == 1
// An itemset's pieces, and then its count. Piece i starts at at[i].
typedef struct {
    uchar text[LONGEST_SPELLED + SLACK];
    uint at[33], size, count_size;
} Spelled;

// Returns false if the itemset is too long.
INLINE bool spell(Spelled *spelled, const __global uint *own, uint size, count_t count, const __global uchar *heap,
                  const __global uint *starts)
{
    uint at = 0;
    for (uint i = 0; i < size; i++) {
        const uint start = starts[own[i]], bytes = starts[own[i] + 1] - start;
        if (at + bytes > LONGEST_SPELLED) return false;
        for (uint done = 0; done < bytes; done += 16)
            *(bytes16 *)(spelled->text + at + done) = *(const __global bytes16 *)(heap + start + done);
        spelled->at[i] = at;
        at += bytes;
    }
    const uint digits = digits_of(count);
    SPELL_COUNT(spelled->text + at, count, digits);
    spelled->at[size] = spelled->size = at;
    spelled->count_size = digits + 3;
    return true;
}

// What lands past the end is overwritten by the next copy.
INLINE __global uchar *copy_run(__global uchar *text, const Spelled *spelled, uint start, uint end)
{
    uint done = 0;
    do *(__global bytes64 *)(text + done) = *(const bytes64 *)(spelled->text + start + done);
    while ((done += 64) < end - start);
    return text + (end - start);
}

INLINE __global uchar *copy_rule(__global uchar *text, const Spelled *spelled, uint mask, ulong confidence)
{
    uint start = 0;
    for (uint rest = mask; rest; rest &= rest - 1) {
        text = copy_run(text, spelled, start, spelled->at[lowest_bit(rest)]);
        start = spelled->at[lowest_bit(rest) + 1];
    }
    text = copy_run(text, spelled, start, spelled->size);
    *(__global unaligned_ulong *)text = '-' | '>' << 8 | ' ' << 16;
    text += 3;
    for (uint rest = mask; rest; rest &= rest - 1)
        text = copy_run(text, spelled, spelled->at[lowest_bit(rest)], spelled->at[lowest_bit(rest) + 1]);
    *(__global bytes32 *)text = *(const bytes32 *)(spelled->text + spelled->size);
    *(__global unaligned_ulong *)(text + spelled->count_size) = confidence;
    return text + spelled->count_size + 8;
}
#endif

// Write the parts from `first_part` on. The text of part p starts at part_starts[p], counted from the first one's.
KERNEL write_rules(uint parts, uint first_part, uint part_size, RULES, const __global long *part_starts,
                   __global uchar *text)
{
    TAKE_TASK(task, parts);
    const uint part = first_part + task, end = min(rules, (part + 1) * part_size);
    text += part_starts[part] - part_starts[first_part];
#if GROUP == 1
    __global uchar *const stop = text + (part_starts[part + 1] - part_starts[part]);
    Spelled spelled;
    bool is_spelled = false;
    uint last = NONE;
#endif
    for (uint r = part * part_size; r < end; r++) {
        const uint owner = owners[r], size = offsets[owner + 1] - offsets[owner];
        const __global uint *own = items + offsets[owner];
#if GROUP == 1
        if (owner != last) is_spelled = size <= 32 && spell(&spelled, own, size, counts[owner], heap, starts);
        last = owner;
        if (is_spelled && spelled.size + spelled.count_size + FIXED_BYTES + SLACK <= stop - text) {
            text = copy_rule(text, &spelled, masks[r * words], confidence_text(counts[owner], antecedent_counts[r]));
            continue;
        }
#endif
        text = write_rule(text, own, size, masks + r * words, counts[owner], antecedent_counts[r], heap, starts);
    }
}
