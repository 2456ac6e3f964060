// Merge the identical transactions of projections. Only CPUs do this: a team of one takes a projection at a time.
//
//   rows                 signatures       distinct, with weights      rows again, a column per bit of a weight
//   a  1 1 1 1 1 1       ab ab a          ab  5 = 4 + 1               a       1 1 | 1
//   b  1 1 0 1 1 1       ab ab ab         a   1                       b       1 0 | 1
//                                                                     shift    0  | 2
//
// A signature has a bit for each row, in as many 64-bit parts as that takes. Signatures are compared whole, unless
// the guards are loose: then those are left out, and a merged transaction has the ones that all of its kind have.

#include "deep/transpose.h"

#define WORD_BITS (64 * LANES)
#define SAMPLE 32         // the first so-manieth of a projection shows whether the rest is worth reading:
#define LEAST_REPEATS 24  // one of so many of its transactions must repeat an earlier one
#define SLOTS_PER_ENTRY 8  // at most; the table grows fourfold when it is half full

typedef struct {
    uint parts;               // of a signature
    __global word *block;     // 64 words for each part: one word of 64 rows, or the signatures of its transactions
    __global ulong *entries;  // each is a weight and then a signature
    __global uint *slots;     // the hash table: an entry's number, or NONE
    uint size, most, slot_bits;
    uint loose;  // the first so many bits of a signature
} Table;

// The parts of a transaction's signature then lie WORD_BITS apart.
INLINE void transpose_parts(const Table *table)
{
    for (uint part = 0; part < table->parts; part++) transpose(table->block + 64 * part);
}

INLINE __global ulong *entry_at(const Table *table, uint number)
{
    return table->entries + (ulong)number * (table->parts + 1);
}

INLINE ulong compared_bits(const Table *table, uint part)
{
    return part > table->loose / 64 ? ~0UL : ~0UL << table->loose % 64;
}

#define FOR_COMPARED(part) for (uint part = table->parts > 1 ? table->loose / 64 : 0; part < table->parts; part++)

INLINE uint home_slot(const Table *table, const __global ulong *signature, uint apart)
{
    ulong hash = 0;
    FOR_COMPARED(part) {
        hash ^= signature[part * apart] & compared_bits(table, part);
        hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15UL;
    }
    return hash >> (64 - table->slot_bits);
}

INLINE uint next_slot(const Table *table, uint slot) { return (slot + 1) & ((1u << table->slot_bits) - 1); }

INLINE void resize(Table *table, uint slot_bits)
{
    table->slot_bits = slot_bits;
    for (uint slot = 0; slot < 1u << slot_bits; slot++) table->slots[slot] = NONE;
    for (uint number = 0; number < table->size; number++) {
        uint slot = home_slot(table, entry_at(table, number) + 1, 1);
        while (table->slots[slot] != NONE) slot = next_slot(table, slot);
        table->slots[slot] = number;
    }
}

INLINE void add_signature(Table *table, const __global ulong *signature, uint slot, ulong weight)
{
    for (; table->slots[slot] != NONE; slot = next_slot(table, slot)) {
        __global ulong *entry = entry_at(table, table->slots[slot]);
        ulong differing = 0;
        FOR_COMPARED(part) differing |= (entry[1 + part] ^ signature[part * WORD_BITS]) & compared_bits(table, part);
        if (differing) continue;
        for (uint part = 0; 64 * part < table->loose; part++) entry[1 + part] &= signature[part * WORD_BITS];
        entry[0] += weight;
        return;
    }
    __global ulong *entry = entry_at(table, table->slots[slot] = table->size++);
    entry[0] = weight;
    for (uint part = 0; part < table->parts; part++) entry[1 + part] = signature[part * WORD_BITS];
}

// Add the block's transactions, which are the bits of `present`, and return their number. Finding all their slots
// first lets the processor wait for many of them at once.
INLINE uint add_block(Table *table, const __global ulong *present, const __global ulong *shifts)
{
    uint homes[WORD_BITS], places[WORD_BITS], added = 0;
    const __global ulong *signatures = (const __global ulong *)table->block;
    for (uint lane = 0; lane < LANES; lane++) {
        for (ulong rest = present[lane]; rest; rest &= rest - 1, added++) {
            places[added] = transposed_at(table->block, lane, lowest_bit(rest)) - signatures;
            homes[added] = home_slot(table, signatures + places[added], WORD_BITS);
            fetch_soon(table->slots + homes[added]);
        }
    }
    for (uint k = 0; k < added; k++) fetch_soon(entry_at(table, min(table->slots[homes[k]], table->size)));
    for (uint k = 0; k < added; k++)
        add_signature(table, signatures + places[k], homes[k], 1UL << shifts[places[k] % LANES]);
    return added;
}

// Fill the table. Returns false as soon as it is plain that too few transactions repeat.
INLINE bool find_distinct(Table *table, const Projection *p, const __global word *rows, const __global ulong *shifts,
                          bool sampled)
{
    const uint words = p->width / LANES;
    resize(table, 10);
    for (uint w = 0, seen = 0; w < words; w++) {
        if (table->size + WORD_BITS > table->most) return false;
        if (2 * (table->size + WORD_BITS) > 1u << table->slot_bits) resize(table, table->slot_bits + 2);
        for (uint row = 0; row < p->size; row++) {
            table->block[row] = rows[row * words + w];
            fetch_soon(rows + row * words + min(w + 2, words - 1));
        }
        for (uint row = p->size; row < 64 * table->parts; row++) table->block[row] = 0;
        transpose_parts(table);
        const __global ulong *present = (const __global ulong *)(rows + p->guards * words + w);
        const uint added = table->parts == 1 ? add_block(table, present, shifts + w * LANES)  // built without loops
                                             : add_block(table, present, shifts + w * LANES);
        seen += added;
        if (sampled && w == words / SAMPLE && (seen - table->size) * (ulong)LEAST_REPEATS < seen) return false;
    }
    return true;
}

// Give each shift the lanes for the entries whose weight has that bit, and return the lanes in a row.
INLINE uint place_weights(const Table *table, uint *first_column)
{
    for (uint shift = 0; shift <= 64; shift++) first_column[shift] = 0;
    for (uint number = 0; number < table->size; number++)
        for (ulong rest = entry_at(table, number)[0]; rest; rest &= rest - 1) first_column[lowest_bit(rest) + 1]++;
    for (uint shift = 0; shift < 64; shift++)
        first_column[shift + 1] = first_column[shift] + 64 * ceil_div(first_column[shift + 1], 64);
    return (first_column[64] / WORD_BITS + 1) * LANES;
}

// Write `size` rows of `width` lanes, and then a row of their shifts. The slots become the entry of each column.
INLINE void write_rows(const Table *table, uint *next_column, uint size, uint width, __global ulong *target)
{
    for (uint lane = 0, shift = 0; lane < width; lane++) {
        while (64 * lane < next_column[64] && next_column[shift + 1] <= 64 * lane) shift++;
        target[size * width + lane] = shift;
    }
    for (uint column = 0; column < 64 * width; column++) table->slots[column] = NONE;
    for (uint number = 0; number < table->size; number++)
        for (ulong rest = entry_at(table, number)[0]; rest; rest &= rest - 1)
            table->slots[next_column[lowest_bit(rest)]++] = number;
    for (uint w = 0; w < width / LANES; w++) {
        for (uint column = 0; column < WORD_BITS; column++) {
            const uint number = table->slots[w * WORD_BITS + column];
            __global ulong *signature = transposed_at(table->block, column / 64, column % 64);
            for (uint part = 0; part < table->parts; part++)
                signature[part * WORD_BITS] = number == NONE ? 0 : entry_at(table, number)[1 + part];
        }
        transpose_parts(table);
        for (uint row = 0; row < size; row++) ((__global word *)(target + row * width))[w] = table->block[row];
    }
}

// Projection i goes to merged[places[i] .. places[i + 1]] if it fits there, and `widths` says how wide it became.
// Otherwise its width stays 0. Each team has `room` lanes to work in.
CPU_KERNEL merge_projections(uint count, const __global Projection *projections, const __global ulong *lanes,
                             const __global ulong *shifts, uint sampled, uint compares_guards, __global uint *taken,
                             uint room, __global ulong *rooms, const __global ulong *places, __global ulong *merged,
                             __global uint *widths)
{
    for (uint i = atomic_inc(taken); i < count; i = atomic_inc(taken)) {
        const Projection p = projections[i];
        const uint parts = ceil_div(p.size, 64), most_width = (places[i + 1] - places[i]) / (p.size + 1);
        if (room < parts * WORD_BITS) continue;
        const uint fitting = (room - parts * WORD_BITS) / (parts + 1 + SLOTS_PER_ENTRY / 2);
        const uint most = min(min(64 * most_width + WORD_BITS, fitting), 1u << 28);
        if (most < WORD_BITS) continue;
        __global ulong *own = rooms + (ulong)TEAM * room, *entries = own + parts * WORD_BITS;
        __global uint *slots = (__global uint *)(entries + most * (parts + 1));
        Table table = {parts, (__global word *)own, entries, slots, 0, most, 0, compares_guards ? 0 : p.guards};
        const __global word *rows = (const __global word *)(lanes + p.rows_at);
        if (!find_distinct(&table, &p, rows, shifts + p.shifts_at, sampled)) continue;

        uint first_column[65];
        const uint width = place_weights(&table, first_column);
        if (width > most_width || 64 * width > SLOTS_PER_ENTRY * most) continue;
        write_rows(&table, first_column, p.size, width, merged + places[i]);
        widths[i] = width;
    }
}
