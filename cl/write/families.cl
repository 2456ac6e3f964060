// Write families of itemsets as text. The host makes every piece, so the kernels know no format.
//
//   line:     opening | label | label | ... | ending      Each label has its separator, and the ending overwrites
//                                                         the last one, which is `trim` bytes.
//   heap:     label and separator | ... | opening
//   endings:  one for each distinct count; family f has ending_of[f]
//
// A family with n optional items has 2^n lines. Line k holds those that the bits of k select, the first item highest.

#include "write/pen.h"

#define MAX_OPTIONAL 8  // as in cl/deep/search.h
#define MAX_LINES (1 << MAX_OPTIONAL)

#define FAMILIES const __global long *offsets, const __global uint *items, const __global uchar *heap,          \
                 const __global uint *pieces, uint labels, uint trim, const __global uchar *ending_heap, \
                 const __global uint *endings, const __global uint *ending_of

typedef struct {
    uint start, size;
} Piece;

INLINE Piece piece_at(const __global uint *starts, uint piece)
{
    return (Piece){starts[piece], starts[piece + 1] - starts[piece]};
}

// The bytes of each family's text, and after them the lines of each part.
KERNEL measure_families(uint parts, uint families, FAMILIES, __global long *sizes)
{
    TAKE_TASK(part, parts);
    const long frame = (long)piece_at(pieces, labels).size - trim;
    long lines = 0;
    for (uint f = part_start(families, part, parts), end = part_start(families, part + 1, parts); f < end; f++) {
        long twice_the_mean = 2 * (frame + piece_at(endings, ending_of[f]).size);
        uint optional = 0;
        for (long i = offsets[f]; i < offsets[f + 1]; i++) {
            twice_the_mean += (long)piece_at(pieces, items[i] / 2).size << (1 - items[i] % 2);
            optional += items[i] % 2;
        }
        sizes[f] = (twice_the_mean << optional) / 2;
        lines += 1 << optional;
    }
    sizes[families + part] = lines;
}

#if LANES == 8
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

// The first line holds the required items. Each optional item then doubles the lines so far, by copying each with
// the item's label inserted.
INLINE void write_family(__global uchar *text, const __global uint *items, uint size, const __global uchar *heap,
                         const __global uint *pieces, const __global uchar *opening, uint opening_size, uint trim,
                         const __global uchar *ending, uint ending_size, bool slack)
{
    uint starts[MAX_LINES + 1], optional_at[MAX_OPTIONAL + 1], optional_items[MAX_OPTIONAL + 1];
    uint optional = 0, at = opening_size;
    copy_short(text, opening, opening_size, slack);
    for (uint i = 0; i < size; i++) {
        const Piece piece = piece_at(pieces, items[i] / 2);
        optional_at[optional] = at;
        optional_items[optional] = items[i] / 2;
        optional += items[i] % 2;
        const uint written = items[i] % 2 ? 0 : piece.size;
        copy_short(text + at, heap + piece.start, written, slack);
        at += written;
    }
    copy_short(text + at - trim, ending, ending_size, slack);
    starts[0] = 0;
    starts[1] = at - trim + ending_size;

    // From the last optional item to the first, so that each goes at the same place in every line so far.
    for (uint lines = 1; optional--; lines *= 2) {
        const Piece piece = piece_at(pieces, optional_items[optional]);
        const uint cut = optional_at[optional];
        for (uint line = 0; line < lines; line++) {
            __global uchar *target = text + starts[lines + line];
            const uint old_size = starts[line + 1] - starts[line], body = old_size - ending_size + trim;
            if (cut < body) {
                copy(target, text + starts[line], cut, slack);
                copy_short(target + cut, heap + piece.start, piece.size, slack);
                copy(target + cut + piece.size, text + starts[line] + cut, old_size - cut, slack);
            } else {  // the item goes last, so the separator that the ending overwrote comes back
                copy(target, text + starts[line], cut - trim, slack);
                copy_short(target + cut - trim, heap + piece.start + piece.size - trim, trim, slack);
                copy_short(target + cut, heap + piece.start, piece.size - trim, slack);
                copy_short(target + cut + piece.size - trim, ending, ending_size, slack);
            }
            starts[lines + line + 1] = starts[lines + line] + old_size + piece.size;
        }
    }
}

// Where the families of a task begin, when those from `first` to before `end` are cut into parts of equal text.
INLINE uint first_family(const __global long *starts, uint first, uint end, uint task, uint tasks)
{
    const long place = starts[first] + (starts[end] - starts[first]) * task / tasks;
    return task == tasks ? end : run_at(starts, first, end, place);
}

// Write the families from `first` to before `end`. The text of f starts at starts[f], counted from the first one's.
KERNEL write_families(uint tasks, uint first, uint end, const __global long *starts, FAMILIES, __global uchar *text)
{
    TAKE_TASK(task, tasks);
    const uint stop = first_family(starts, first, end, task + 1, tasks);
    const Piece opening = piece_at(pieces, labels);
    for (uint f = first_family(starts, first, end, task, tasks); f < stop; f++) {
        __global uchar *own = text + (starts[f] - starts[first]);
        const uint size = offsets[f + 1] - offsets[f];
        const Piece ending = piece_at(endings, ending_of[f]);
#define WRITE_FAMILY(slack)                                                                      \
    write_family(own, items + offsets[f], size, heap, pieces, heap + opening.start, opening.size, trim, \
                 ending_heap + ending.start, ending.size, slack)
        if (starts[f + 1] + SLACK <= starts[stop]) WRITE_FAMILY(true);
        else WRITE_FAMILY(false);
    }
}
#else
// Write the families from `first` to before `end`, a window of their text for each task.
KERNEL write_families(uint tasks, uint first, uint end, const __global long *starts, FAMILIES, __global ulong2 *text)
{
    TAKE_TASK(window, tasks);
    const long place = starts[first] + (long)window * WINDOW;
    Pen pen = {0, 0, 0};
    for (uint f = run_at(starts, first, end, place); f < end && pen.at < WINDOW;) {
        const __global uint *own = items + offsets[f];
        const uint size = offsets[f + 1] - offsets[f];
        uint optional = 0, chosen = 0, undecided;
        for (uint i = 0; i < size; i++) optional += own[i] % 2;

        // Find the line under the pen. Each optional item halves the lines left: those without it come first.
        long within = place + pen.at - starts[f], bytes = starts[f + 1] - starts[f];
        undecided = optional;
        for (uint i = 0; undecided; i++) {
            if (own[i] % 2 == 0) continue;
            const long without = (bytes - ((long)piece_at(pieces, own[i] / 2).size << --undecided)) / 2;
            const bool holds = within >= without;
            chosen |= (uint)holds << undecided;
            within -= holds ? without : 0;
            bytes = holds ? bytes - without : without;
        }
        pen.at -= within;
        put_piece(&pen, heap, pieces + labels);
        for (uint i = 0; i < size; i++)
            if (own[i] % 2 == 0 || chosen >> --optional & 1) put_piece(&pen, heap, pieces + own[i] / 2);
        pen.at -= trim;
        put_piece(&pen, ending_heap, endings + ending_of[f]);
        f += place + pen.at == starts[f + 1];
    }
    text[window] = (ulong2)(pen.low, pen.high);
}
#endif
