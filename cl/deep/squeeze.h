// Squeezing: keep only some transactions of a bitmap's rows, and close the gaps. Their order does not matter, as long
// as it is the same in every row.
//
//   keep   1 0 1 1 0 0 1       A CPU goes along a few rows at a time. A work-item of a GPU either makes one lane
//   row    a b c d e f g  ->   of a few rows, or adds one lane of every row at a place that it has claimed.
//          a c d g

#include "common/instructions.h"
#include "deep/layout.h"

#if GROUP == 1
// Append to each target row, from bit `column` on, the bits of its source row that `keep` selects.
// The targets must be zero from there on, and have room for one bit more than they receive.
// It takes the lanes start <= w < end of sources that are whole words.
INLINE void squeeze(const __global ulong *sources[SQUEEZED], const __global ulong *keep, uint start, uint end,
                    __global ulong *targets[SQUEEZED], uint column)
{
    uint lane = column / 64, filled = column % 64;
    ulong partial[SQUEEZED];
    UNROLL for (uint r = 0; r < SQUEEZED; r++) partial[r] = filled ? targets[r][lane] : 0;
#ifdef USE_PEXT
    {
        const uint from = start, upto = end;
#else
    for (uint first = start / LANES * LANES; first < end; first += LANES) {
        const uint from = max(first, start), upto = min(first + LANES, end);
        const word masks = *(const __global word *)(keep + first);
        word moves[STEPS];
        union { word all; ulong each[LANES]; } packed[SQUEEZED];
        plan_moves(masks, moves);
        UNROLL for (uint r = 0; r < SQUEEZED; r++)
            packed[r].all = apply_moves(*(const __global word *)(sources[r] + first) & masks, moves);
#endif
        for (uint w = from; w < upto; w++) {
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
#else
// Make one lane of each target, from the kept bits of its source. It starts in lane first / 64 of the source, after
// first % 64 of the bits that are kept there. With `shifts`, it takes only lanes that have the shift of that one.
INLINE void squeeze_one_lane(const __global ulong *sources[SQUEEZED], const __global ulong *keep, uint first,
                             uint width, const __global ulong *shifts, __global ulong *targets[SQUEEZED])
{
    ulong lanes[SQUEEZED] = {0}, moves[STEPS];
    for (uint w = first / 64, skipped = first % 64, filled = 0; w < width && filled < 64; w++, skipped = 0) {
        if (shifts && shifts[w] != shifts[first / 64]) break;
        const ulong mask = keep[w];
        if (!mask) continue;
        plan_moves(mask, moves);
        UNROLL for (uint r = 0; r < SQUEEZED; r++)
            lanes[r] |= apply_moves(sources[r][w] & mask, moves) >> skipped << filled;
        filled += ones64(mask) - skipped;
    }
    UNROLL for (uint r = 0; r < SQUEEZED; r++) *targets[r] = lanes[r];
}

// One lane's part in a squeeze.
typedef struct {
    ulong keep, moves[STEPS];
    uint column;  // of the target, where its first kept transaction goes
} LaneSqueeze;

INLINE LaneSqueeze plan_lane(ulong keep, uint column)
{
    LaneSqueeze lane = {keep, {0}, column};
    plan_moves(keep, lane.moves);
    return lane;
}

// Add the kept bits of one row's lane to a target row that starts as zeros. They may straddle three 32-bit halves.
INLINE void squeeze_lane(const LaneSqueeze *lane, ulong source, __global ulong *target)
{
    if (!(source & lane->keep)) return;
    const ulong bits = apply_moves(source & lane->keep, lane->moves);
    const ulong rest = bits >> (32 - lane->column % 32);
    const uint halves[3] = {(uint)bits << lane->column % 32, (uint)rest, rest >> 32};
    UNROLL for (uint i = 0; i < 3; i++)
        if (halves[i]) atomic_or((__global uint *)target + lane->column / 32 + i, halves[i]);
}
#endif
