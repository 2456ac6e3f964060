// Write families of itemsets as text.
//
//   line = opening | piece | piece | ... | ending      A piece is a label and a separator, and the ending
//                                                      overwrites the last `trim` bytes of the last piece.
//
// The host makes every text, in heaps padded by SLACK bytes, so the kernels know no format.
// A family's first line holds its required items. Each optional item then doubles the lines so far,
// by copying each with the item's piece inserted.

#include "common/chunk.h"

#define MAX_LINES 256  // of a family; see MAX_OPTIONAL in search.h
#define SLACK 64       // bytes past its end that a fast copy may read and write

typedef uchar bytes16 __attribute__((vector_size(16), aligned(1), may_alias));

#define FAMILIES const __global long *offsets, const __global uint *items
#define STYLE const __global uchar *heap, const __global Span *pieces, uint opening_size, uint trim, \
              const __global uchar *ending_heap, const __global Span *endings, const __global uint *ending_of

// The bytes of each family's text, and the lines of each part.
KERNEL measure(uint parts, uint families, FAMILIES, STYLE, __global long *sizes, __global long *part_lines)
{
    TAKE_TASK(part, parts);
    long lines = 0;
    for (uint f = part_start(families, part, parts); f < part_start(families, part + 1, parts); f++) {
        long twice_the_mean = 2 * (opening_size + (long)endings[ending_of[f]].count - trim);
        uint optional = 0;
        for (long i = offsets[f]; i < offsets[f + 1]; i++) {
            twice_the_mean += (long)pieces[items[i] / 2].count << (1 - items[i] % 2);
            optional += items[i] % 2;
        }
        sizes[f] = (twice_the_mean << optional) / 2;
        lines += 1L << optional;
    }
    part_lines[part] = lines;
}

// With `slack`, whole vectors are copied, and what lands past the end is overwritten by the next copy.
INLINE void copy(__global uchar *target, const __global uchar *source, uint size, bool slack)
{
    if (slack) {
        uint at = 0;
        do *(__global bytes64 *)(target + at) = *(const __global bytes64 *)(source + at);
        while ((at += 64) < size);
    } else {
        for (uint at = 0; at < size; at++) target[at] = source[at];
    }
}

INLINE void copy_short(__global uchar *target, const __global uchar *source, uint size, bool slack)
{
    if (slack && size <= 16) *(__global bytes16 *)target = *(const __global bytes16 *)source;
    else copy(target, source, size, slack);
}

INLINE void write_family(__global uchar *text, const __global uint *items, uint size, const __global uchar *heap,
                         const __global Span *pieces, uint opening_size, uint trim, const __global uchar *ending,
                         uint ending_size, bool slack)
{
    uint starts[MAX_LINES + 1], optional_at[9], optional_items[9], optional = 0, at = opening_size;
    copy_short(text, heap, opening_size, slack);
    for (uint i = 0; i < size; i++) {
        const Span piece = pieces[items[i] / 2];
        optional_at[optional] = at;
        optional_items[optional] = items[i] / 2;
        optional += items[i] % 2;
        const uint written = items[i] % 2 ? 0 : piece.count;
        copy_short(text + at, heap + piece.start, written, slack);
        at += written;
    }
    copy_short(text + at - trim, ending, ending_size, slack);
    starts[0] = 0;
    starts[1] = at - trim + ending_size;

    // From the last optional item to the first, so that each goes at the same place in every line so far.
    for (uint lines = 1; optional--; lines *= 2) {
        const Span piece = pieces[optional_items[optional]];
        const uint cut = optional_at[optional];
        for (uint line = 0; line < lines; line++) {
            __global uchar *target = text + starts[lines + line];
            const uint old_size = starts[line + 1] - starts[line], body = old_size - ending_size + trim;
            if (cut < body) {
                copy(target, text + starts[line], cut, slack);
                copy_short(target + cut, heap + piece.start, piece.count, slack);
                copy(target + cut + piece.count, text + starts[line] + cut, old_size - cut, slack);
            } else {  // the item goes last, so the separator that the ending overwrote comes back
                copy(target, text + starts[line], cut - trim, slack);
                copy_short(target + cut - trim, heap + piece.start + piece.count - trim, trim, slack);
                copy_short(target + cut, heap + piece.start, piece.count - trim, slack);
                copy_short(target + cut + piece.count - trim, ending, ending_size, slack);
            }
            starts[lines + line + 1] = starts[lines + line] + old_size + piece.count;
        }
    }
}

// Write families cuts[part] <= f < cuts[part + 1]. The text of f starts at starts[f], counted from the first one's.
KERNEL write_text(uint parts, const __global long *cuts, const __global long *starts, FAMILIES, STYLE,
                  __global uchar *text)
{
    TAKE_TASK(part, parts);
    const long end = cuts[part + 1];
    for (long f = cuts[part]; f < end; f++) {
        __global uchar *own = text + (starts[f] - starts[cuts[0]]);
        const uint size = offsets[f + 1] - offsets[f];
        const __global uchar *ending = ending_heap + endings[ending_of[f]].start;
        const uint ending_size = endings[ending_of[f]].count;
        if (LANES == 8 && starts[f + 1] + SLACK <= starts[end])
            write_family(own, items + offsets[f], size, heap, pieces, opening_size, trim, ending, ending_size, true);
        else
            write_family(own, items + offsets[f], size, heap, pieces, opening_size, trim, ending, ending_size, false);
    }
}
