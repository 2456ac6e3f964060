// A projection: the transactions that hold one prefix item, as a small bitmap of its own.
//
//   guards    rarer items that are frequent with the prefix   | w0 w1 ...    Only closed and maximal
//   prefix    its own row: a bit for every transaction        | w0 w1 ...    searches have guards.
//   members   more frequent items that are frequent with it   | w0 w1 ...

#include "common/instructions.h"

typedef struct {
    uint rows_at, width;  // in lanes
    uint items_at, size;  // of its rows' items and counts
    uint guards;
    uint shifts_at;  // WIDE: where each lane's weight is, as a shift
} Projection;

#define SQUEEZED 4  // rows squeezed together, which share the bookkeeping

// Append to each target row, from bit `column` on, the bits of its source row that `keep` selects.
// The targets must be zero from there on, and have room for one bit more than they receive.
// `width` is in lanes, and a whole number of words.
INLINE void squeeze(const __global ulong *sources[SQUEEZED], const __global ulong *keep, uint width,
                    __global ulong *targets[SQUEEZED], uint column)
{
    uint lane = column / 64, filled = column % 64;
    ulong partial[SQUEEZED];
    UNROLL for (uint r = 0; r < SQUEEZED; r++) partial[r] = filled ? targets[r][lane] : 0;
    for (uint first = 0; first < width; first += LANES) {
#ifndef USE_PEXT
        const word masks = *(const __global word *)(keep + first);
        word moves[STEPS];
        union { word all; ulong each[LANES]; } packed[SQUEEZED];
        plan_moves(masks, moves);
        UNROLL for (uint r = 0; r < SQUEEZED; r++)
            packed[r].all = apply_moves(*(const __global word *)(sources[r] + first) & masks, moves);
#endif
        for (uint w = first; w < first + LANES; w++) {
            const ulong mask = keep[w];
            const uint total = filled + ones64(mask);
            UNROLL for (uint r = 0; r < SQUEEZED; r++) {
#ifdef USE_PEXT
                const ulong bits = __builtin_ia32_pext_di(sources[r][w], mask);
#else
                const ulong bits = packed[r].each[w - first];
#endif
                targets[r][lane] = partial[r] |= bits << filled;
                partial[r] = total < 64 ? partial[r] : bits >> 1 >> (63 - filled);
            }
            lane += total / 64;
            filled = total % 64;
        }
    }
    UNROLL for (uint r = 0; r < SQUEEZED; r++) targets[r][lane] = partial[r];
}
