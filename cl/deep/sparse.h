// A CPU's other way to count a panel, for wide frames whose children hold few of their transactions.
//
// A tile spends as much on the transactions that a child lacks as on those that it holds. So such a frame is turned
// once into a signature for each transaction, with a bit for each column, and a child adds up only its own:
//
//   part of a signature >> 0 1 2 .. 7     & 0x0101..01     64 counters of one byte
//
// Lane k then counts bit 8b + k in its byte b. That is where column 8k + b is put, so the counts come out in order.
// Many signatures are first summed into bit planes, a word of parts at a time, which takes a quarter of the work.

#include "deep/node.h"
#include "deep/transpose.h"

typedef word strip;
#include "common/planes.h"

#define LEAST_SPARSE 16  // columns
#define LEAST_IN_PLANES 32  // signatures
#define LOW_BITS 0x0101010101010101UL

// Instructions, roughly, by which the two ways are compared.
#ifdef USE_VPOPCNT
#define STEPS_PER_CELL_WORD 5
#else
#define STEPS_PER_CELL_WORD 13
#endif
#define STEPS_PER_CELL 7
#define STEPS_PER_PART 8
#define STEPS_PER_BLOCK 3000  // of 64 columns and one word, to transpose it

#if WIDE
#define to_counts convert_ulong16
#else
#define to_counts convert_uint16
#endif

INLINE uint parts_of(const __global Frame *f) { return ceil_div(f->size, 64); }

// Give a signature to each transaction of the children that are left. Parts before `first_part` are never read.
INLINE void make_signatures(const __global Frame *f, uint first_part, __global word *block)
{
    const uint parts = parts_of(f);
    for (uint w = 0; w < f->words; w++) {
        union { word all; ulong each[LANES]; } wanted = {0};
        for (uint child = f->next; child < f->end; child++) wanted.all |= f->rows[f->slots[child] + w];
        wanted.all &= f->mask[w];
        for (uint part = first_part; part < parts && has_bits(wanted.all); part++) {
            for (uint i = 0; i < 64; i++)
                block[i % 8 * 8 + i / 8] = f->rows[f->slots[min(64 * part + i, f->size - 1)] + w];
            transpose(block);
            for (uint lane = 0; lane < LANES; lane++) {
                __global ulong *target = f->signatures + (ulong)(w * LANES + lane) * 64 * parts + part;
                for (ulong rest = wanted.each[lane]; rest; rest &= rest - 1)
                    target[lowest_bit(rest) * parts] = transposed_at(block, lane, lowest_bit(rest))[0];
            }
        }
    }
}

// Whether to count the panel, from column `first` on, by signatures. They are made here when they first pay.
INLINE bool is_sparse(SHARED Search *s, uint first)
{
    __global Frame *f = s->frame;
    const uint columns = f->size - first, parts = parts_of(f) - first / 64;
    if (columns < (f->signatures ? TILE : LEAST_SPARSE)) return false;
    const __global word *most_frequent = f->rows + f->slots[f->panel_end - 1];
    word held = 0;
    for (uint w = 0; w < f->words; w++) held += ones(f->mask[w] & most_frequent[w]);
    const ulong by_tiles = (ulong)columns * (STEPS_PER_CELL_WORD * f->words + STEPS_PER_CELL);
    const ulong by_signatures = (lane_sum(held) + 6) * (parts + 1) * STEPS_PER_PART + 64 * f->words;
    if (by_signatures >= by_tiles) return false;
    if (!f->signatures) {
        const ulong saved = (by_tiles - by_signatures) * (f->end - f->next) / 2;  // later children save less
        const ulong bytes = (ulong)parts_of(f) * f->words * 64 * sizeof(word);
        if (saved < (ulong)STEPS_PER_BLOCK * parts * f->words || bytes >> 34) return false;  // places are 32 bits
        if (!has_spare_room(s, bytes + 64 * sizeof(word))) return false;  // a block, and a read past the end
        __global uchar *top = f->top;
        f->signatures = take(&top, bytes);
        f->top = top;
        make_signatures(f, first / 64, (__global word *)top);
    }
    return true;
}

INLINE word as_counters(ulong part) { return (word)part >> (word)(0, 1, 2, 3, 4, 5, 6, 7) & LOW_BITS; }

// The sums of a word of parts, over a multiple of eight signatures.
INLINE void add_in_planes(const __global ulong *parts, const __global uint *transactions, uint number, word *planes)
{
    UNROLL for (uint p = 0; p < 8; p++) planes[p] = 0;
    for (uint done = 0; done < number; done += 8) {
        word some[8];
        UNROLL for (uint i = 0; i < 8; i++) some[i] = *(const __global word *)(parts + transactions[done + i]);
        word carries = add_eight(planes, some);
        UNROLL for (uint p = 3; p < 8; p++) carries = carry_save(planes + p, carries, 0);
    }
}

// Add some signatures of one weight to the counts of the columns from part `first_part` on.
static void add_signatures(SHARED Search *s, const __global uint *transactions, uint number, uint shift,
                           uint first_part, __global count_t *counts)
{
    if (!number) return;
    const __global Frame *f = s->frame;
    const uint parts = parts_of(f), size = f->size;
    const uint in_planes = number >= LEAST_IN_PLANES && parts - first_part > 2 ? number / 8 * 8 : 0;
    union { word all[8]; ulong each[8][LANES]; } planes;
    for (uint part = first_part; part < parts; part++) {
        const __global ulong *own_parts = f->signatures + part;
        union { word all; uchar16 groups[4]; } sums = {0};
        if (in_planes) {
            const uint lane = (part - first_part) % LANES;
            if (lane == 0) add_in_planes(own_parts, transactions, in_planes, planes.all);
            UNROLL for (uint p = 0; p < 8; p++) sums.all += as_counters(planes.each[p][lane]) << p;
        }
        for (uint i = in_planes; i < number; i++) sums.all += as_counters(own_parts[transactions[i]]);
        UNROLL for (uint group = 0; group < 4; group++) {
            if (64 * part + 16 * group >= size) break;
            *(__global count_run *)(counts + 64 * part + 16 * group) += to_counts(sums.groups[group]) << shift;
        }
    }
    s->work += (number + 6) * (parts - first_part) / 32;
}

// Append where the signatures of some transactions of word w start, in any order, and return how many those are.
// Each round takes the lowest bit of every half of a lane, whose place is the exponent of that bit as a float.
INLINE uint list_signatures(word transactions, uint w, uint parts, __global uint *target)
{
    uint16 bits = as_uint16(transactions);
    uint number = 0;
    for (uint left; (left = true_lanes(bits != 0)); number += ones64(left), bits &= bits - 1) {
        const uint16 exponents = as_uint16(convert_float16(as_int16(bits & -bits))) >> 23 & 255;
        store_selected(target + number, (64 * LANES * w + 32 * PLACES + exponents - 127) * parts, left);
    }
    return number;
}

// Count one child with every column from `first` on.
INLINE void count_by_signatures(SHARED Search *s, uint child, uint first, __global count_t *counts)
{
    const __global Frame *f = s->frame;
    const __global word *mask = f->mask, *own = f->rows + f->slots[child];
    for (uint column = first / 64 * 64; column < f->size; column += RUN)
        *(__global count_run *)(counts + column) = CONDENSED ? counts_at(f->folded + column) : f->folded[0];
    __global uint *listed = s->listed;
    const uint parts = parts_of(f), words = f->words;
    uint number = 0, shift = 0;  // of the listed signatures
    for (uint w = 0; w < words; w++) {
        const word shifts = WEIGHTED ? f->shifts[w] : 0;
        for (uint own_shift = shifts.s0; own_shift <= shifts.s7; own_shift++) {
            if (own_shift != shift) add_signatures(s, listed, number, shift, first / 64, counts), number = 0;
            shift = own_shift;
            number += list_signatures(mask[w] & own[w] & as_ulong8(shifts == shift), w, parts, listed + number);
            for (; number >= ADDED_AT_ONCE; number -= ADDED_AT_ONCE)
                add_signatures(s, listed + number - ADDED_AT_ONCE, ADDED_AT_ONCE, shift, first / 64, counts);
        }
    }
    add_signatures(s, listed, number, shift, first / 64, counts);
    s->work += 1 + words / 4;
}
