// A pen lays pieces of text end to end. The same code spells a line in both profiles, and only the pen differs.
//
//   CPU:  a work-item owns many whole lines, and its pen copies vectors straight into the text.
//   GPU:  a work-item owns WINDOW bytes of the text. It goes through the lines that touch them, its pen keeps in
//         registers what falls inside, and it stores them at once. So neighbours store neighbouring words.
//
// Either pen may leave stray bytes past the end of a piece, which the next piece overwrites.
// Every heap of pieces ends in SLACK spare bytes, so that they can be read.

#include "common/instructions.h"

#define SLACK 64   // as in oclfim/write/press.py
#define WINDOW 16  // likewise

INLINE void store_bytes(__global uchar *at, ulong bytes)
{
#ifdef HAS_AVX2
    *(__global unaligned_ulong *)at = bytes;
#else
    vstore8(as_uchar8(bytes), 0, at);
#endif
}

#if LANES == 8
typedef uchar bytes16 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uchar bytes32 __attribute__((vector_size(32), aligned(1), may_alias));

typedef struct {
    __global uchar *at, *end;  // another work-item's text begins at `end`
} Pen;

INLINE void put(Pen *pen, const __global uchar *piece, uint size)
{
    if ((long)size + 32 <= pen->end - pen->at) {
        uint done = 0;
        do *(__global bytes32 *)(pen->at + done) = *(const __global bytes32 *)(piece + done);
        while ((done += 32) < size);
    } else {
        for (uint done = 0; done < size; done++) pen->at[done] = piece[done];
    }
    pen->at += size;
}

// Up to eight bytes, the first one lowest.
INLINE void put_bytes(Pen *pen, ulong bytes, uint size)
{
    if (8 <= pen->end - pen->at) store_bytes(pen->at, bytes);
    else for (uint done = 0; done < size; done++) pen->at[done] = bytes >> 8 * done;
    pen->at += size;
}
#else
typedef struct {
    long at;          // counted from the start of the window
    ulong low, high;  // the window's two halves
} Pen;

// Eight bytes of the window, after `bytes` have been laid on them from `at` on.
INLINE ulong overlaid(ulong old, long at, ulong bytes)
{
    if (at <= -8 || at >= 8) return old;
    return at <= 0 ? bytes >> -8 * at : (old & ~(~0UL << 8 * at)) | bytes << 8 * at;
}

INLINE void put(Pen *pen, const __global uchar *piece, uint size)
{
    const long at = pen->at, end = at + size;
    if (at < 8 && end > 0) pen->low = overlaid(pen->low, max(at, 0L), load_bytes(piece + max(-at, 0L)));
    if (at < 16 && end > 8) pen->high = overlaid(pen->high, max(at - 8, 0L), load_bytes(piece + max(8 - at, 0L)));
    pen->at = end;
}

INLINE void put_bytes(Pen *pen, ulong bytes, uint size)
{
    pen->low = overlaid(pen->low, pen->at, bytes);
    pen->high = overlaid(pen->high, pen->at - 8, bytes);
    pen->at += size;
}
#endif

// The run that holds `place`, among those from `first` to before `end`.
INLINE uint run_at(const __global long *starts, uint first, uint end, long place)
{
    while (end - first > 1) {
        const uint middle = (first + end) / 2;
        if (starts[middle] <= place) first = middle;
        else end = middle;
    }
    return first;
}

// A piece is heap[start[0]] up to heap[start[1]].
INLINE void put_piece(Pen *pen, const __global uchar *heap, const __global uint *start)
{
    put(pen, heap + start[0], start[1] - start[0]);
}
