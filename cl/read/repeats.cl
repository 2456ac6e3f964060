// Hold back lines of FIMI text that have come before, and count them. Only CPUs do this.
//
//   block    a b | c | a b | a b | d      Each team has a table of the lines that it has met, which lasts from block
//   passed   a b | c | d                  to block. A line is compared whole, after its hash has found it.
//   table    a b: 2 held back
//
// The table's text is FIMI text itself: its lines start on multiples of PIECE, with spaces between them.

#include "read/tokens.h"

#define PIECE 32           // bytes that are hashed, compared or copied at a time
#define LONGEST_LINE 2048  // that a table takes
#define SLOT_BITS 17       // of the hash table, which is never more than half full
#define AT_ONCE 64         // lines whose slots are fetched together
#define TEXT_BITS 17       // the table's text has 2^TEXT_BITS pieces

// There is one for each piece of the table's text. It is all zero unless a line starts there.
typedef struct {
    ulong passed, held;
} Line;

// One team's table, and its part of the last block. The host starts it as zeros, and reads these declarations.
typedef struct {
    uint lines, pieces;
    uint known_bytes;  // of the lines that were in the table
    uint passed_bytes, passed_lines, held_lines;
} Table;

#if LANES == 8
typedef uint8 piece __attribute__((aligned(1), may_alias));

// The piece at `at` of a line that has `left` bytes from there on, filled up with spaces.
INLINE uint8 piece_of(const __global uchar *at, uint left)
{
    const chars32 places = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                            16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    const uint8 inside = __builtin_astype(places < (char)min(left, (uint)PIECE), uint8);
    return (*(const __global piece *)at & inside) | (0x20202020 & ~inside);
}

INLINE uint hash_of(const __global uchar *line, uint size)
{
    uint8 lanes = (uint8)(1, 2, 3, 4, 5, 6, 7, 8) * 0x85ebca6bu;
    for (uint at = 0; at < size; at += PIECE) {
        lanes = (lanes ^ piece_of(line + at, size - at)) * 0x9e3779b1u;
        lanes ^= lanes >> 15;
    }
    const uint4 four = lanes.lo + lanes.hi;
    return (as_ulong(four.lo) + as_ulong(four.hi)) * 0x9e3779b97f4a7c15UL >> 32;
}

// A line's only break is its last byte, so no line begins with another.
INLINE bool is_same(const __global uchar *line, uint size, const __global uchar *known)
{
    uint8 differing = 0;
    for (uint at = 0; at < size; at += PIECE)
        differing |= piece_of(line + at, size - at) ^ *(const __global piece *)(known + at);
    const ulong4 four = as_ulong4(differing);
    return !(four.x | four.y | four.z | four.w);
}

// Only a line with a plain character is sure to be a transaction.
INLINE bool has_label(const __global uchar *line, uint size)
{
    for (uint at = 0; at < size; at++)
        if (line[at] > ' ' && line[at] < 0x7f) return true;
    return false;
}

// A slot is 0, or has the low bits of a line's hash, then a set bit, and then the number of its first piece.
INLINE uint tag_of(uint hash) { return (2 * hash + 1) << TEXT_BITS; }
INLINE uint first_piece(uint slot) { return slot % (1u << TEXT_BITS); }
INLINE uint home_of(uint hash) { return hash >> (32 - SLOT_BITS); }

// The table's record of a line. If it has none, it makes one where there is room, and returns 0.
INLINE __global Line *look_up(const __global uchar *line, uint size, uint hash, Table *table, __global uint *slots,
                              __global Line *lines, __global uchar *text)
{
    uint slot = home_of(hash);
    for (; slots[slot]; slot = (slot + 1) % (1u << SLOT_BITS)) {
        const uint first = first_piece(slots[slot]);
        if (slots[slot] == (tag_of(hash) | first) && is_same(line, size, text + PIECE * first)) return lines + first;
    }
    const bool is_full = 2 * table->lines >> SLOT_BITS || (table->pieces + LONGEST_LINE / PIECE) >> TEXT_BITS;
    if (is_full || !has_label(line, size)) return 0;
    table->lines++;
    lines[table->pieces].passed = 1;
    slots[slot] = tag_of(hash) | table->pieces;
    for (uint at = 0; at < size; at += PIECE)
        *(__global piece *)(text + PIECE * table->pieces++) = piece_of(line + at, size - at);
    return 0;
}

// Team t takes the lines of block[cuts[t] .. cuts[t + 1]]. Each passes `passing` times, and is then held back. Those
// that pass are copied to the team's `room` bytes of `passed`, and `held_before` says how many were held before each.
CPU_KERNEL hold_repeats(const __global uchar *block, const __global uint *cuts, uint passing, __global Table *tables,
                        __global uint *slots, __global Line *lines, __global uchar *text, uint room,
                        __global uchar *passed, __global uint *held_before)
{
    Table table = {tables[TEAM].lines, tables[TEAM].pieces, 0, 0, 0, 0};
    slots += TEAM << SLOT_BITS, lines += TEAM << TEXT_BITS, text += PIECE * TEAM << TEXT_BITS;
    passed += TEAM * room, held_before += TEAM * room;
    uint starts[AT_ONCE + 65] = {cuts[TEAM]}, hashes[AT_ONCE + 64];
    for (uint at = cuts[TEAM], end = cuts[TEAM + 1]; at < end;) {
        uint some = 0;
        for (; some < AT_ONCE && at < end; at += 64) {
            ulong breaks = line_breaks(block + at) & (end - at < 64 ? (1UL << (end - at)) - 1 : ~0UL);
            starts[some + 1] = at + lowest_bit(breaks) + 1;  // most steps have one or none, and need no branch
            some += breaks != 0;
            while (breaks &= breaks - 1) starts[++some] = at + lowest_bit(breaks) + 1;
        }
        for (uint k = 0; k < some; k++) {
            hashes[k] = hash_of(block + starts[k], min(starts[k + 1] - starts[k], (uint)LONGEST_LINE));
            fetch_soon(slots + home_of(hashes[k]));
        }
        for (uint k = 0; k < some; k++) {
            const uint slot = slots[home_of(hashes[k])];
            const uint first = slot - first_piece(slot) == tag_of(hashes[k]) ? first_piece(slot) : 0;
            fetch_soon(lines + first), fetch_soon(text + PIECE * first), fetch_soon(text + PIECE * first + 64);
        }
        for (uint k = 0; k < some; k++) {
            const __global uchar *line = block + starts[k];
            const uint size = starts[k + 1] - starts[k];
            __global Line *known = size > LONGEST_LINE ? 0 : look_up(line, size, hashes[k], &table, slots, lines, text);
            if (known) table.known_bytes += size;
            if (known && known->passed >= passing) {
                known->held++, table.held_lines++;
                continue;
            }
            if (known) known->passed++;
            for (uint done = 0; done < size; done += PIECE)
                *(__global piece *)(passed + table.passed_bytes + done) = *(const __global piece *)(line + done);
            table.passed_bytes += size;
            held_before[table.passed_lines++] = table.held_lines;
        }
        starts[0] = starts[some];
    }
    tables[TEAM] = table;
}
#endif
