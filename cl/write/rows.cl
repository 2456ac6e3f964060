// Write the rows of a table as lines of text. The host makes every literal, so the kernels know no format.
//
//   line:    literal 0, [antecedent, literal, consequent, literal,] column 0, literal, column 1, ..., last literal
//   heap:    label and separator | ... | literal 0 | literal 1 | ... | the words for inf, -inf and nan
//   values:  column 0 of every row | column 1 | ...     what one means follows from its column's kind
//   cells:   CELL bytes for each value: a number's text, with its size in the last byte
//
// Rules have the two sides. Rule r splits itemset owners[r], and bit i of its mask, which is `words` words long, is
// set when item i is in the consequent. Other tables have `words` 0.
//
// With BRIEF, the consequent is followed by " (37, 0.5138)" and nothing else: the count, and the confidence rounded
// down. That is the fimi format. All the rules of an itemset then have lines of one size, and need no cells.

#include "write/decimal.h"

#define INTEGER 0  // the kinds of column, as in oclfim/write/row_text.py
#define FLOAT 1    // the bits of a double
#define LIST 2     // start << 32 | size, in `items`
#define TEXT 3     // start << 32 | size, in `texts`

#define CELL 32
#define BRIEF_BYTES 12  // " (", ", 0.5138)" and the line's end
#define INFINITE 0x7ff0000000000000UL

#if BRIEF
#define OWN_ARGUMENTS const __global count_t *counts, const __global count_t *antecedent_counts
#define OWN_NAMES counts, antecedent_counts
#else
#define OWN_ARGUMENTS uint columns, const __global uchar *kinds, const __global ulong *values, \
                      const __global uchar *cells, const __global uchar *texts
#define OWN_NAMES columns, kinds, values, cells, texts
#endif
#define TABLE uint rows, const __global uchar *heap, const __global uint *starts, uint labels, uint separator_size, \
              const __global uint *items, const __global uint *offsets, const __global uint *owners, uint words,    \
              const __global uint *masks, OWN_ARGUMENTS
#define TABLE_NAMES rows, heap, starts, labels, separator_size, items, offsets, owners, words, masks, OWN_NAMES

// The bytes of these labels, each with its separator.
INLINE long labels_size(const __global uint *own, uint size, const __global uint *starts)
{
    long bytes = 0;
    for (uint i = 0; i < size; i++) bytes += starts[own[i] + 1] - starts[own[i]];
    return bytes;
}

#if BRIEF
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

// What follows the consequent.
INLINE void put_rest(Pen *pen, uint r, TABLE)
{
    const ulong count = counts[owners[r]];
    put_bytes(pen, ' ' | '(' << 8, 2);
    for (int left = digits_of(count); left > 0;) {
        const uint size = (left - 1) % 8 + 1;
        left -= size;
        const ulong part = left == 16 ? count / 10000000000000000UL : left ? count / 100000000 : count;
        put_bytes(pen, eight_digits(part % 100000000) >> 8 * (8 - size), size);
    }
    put_bytes(pen, ',' | ' ' << 8, 2);
    put_bytes(pen, confidence_text(count, antecedent_counts[r]), 8);
}
#else
// Part p is the values from p * part_size on. `unbounded` is the piece that holds the word for infinity.
KERNEL spell_numbers(uint parts, uint part_size, uint rows, uint columns, const __global uchar *kinds,
                     const __global ulong *values, const __global ulong *powers, const __global uchar *heap,
                     const __global uint *starts, uint unbounded, __global uchar *cells)
{
    TAKE_TASK(part, parts);
    uint at = part * part_size;
    for (uint column = at / rows, end = min(rows * columns, at + part_size); at < end; column++) {
        const uint kind = kinds[column];
        for (const uint stop = min(end, (column + 1) * rows); at < stop; at++) {
            __global uchar *const cell = cells + (ulong)at * CELL, *text = cell;
            const ulong value = values[at], magnitude = value << 1 >> 1;
            if (LANES == 1) *(__global ulong4 *)cell = 0;  // a GPU's pen reads whole words of it
            if (kind == INTEGER) {
                if (value >> 63) *text++ = '-';
                text = spell_integer(text, abs((long)value));
            } else if (kind == FLOAT && magnitude < INFINITE) {
                text = spell_float(text, value, powers);
            } else if (kind == FLOAT) {
                const __global uint *start = starts + unbounded + (magnitude > INFINITE ? 2 : value >> 63);
                store_bytes(text, load_bytes(heap + start[0]));
                text += start[1] - start[0];
            }
            cell[CELL - 1] = text - cell;
        }
    }
}

// The columns, each after its literal, and the last literal.
INLINE void put_rest(Pen *pen, uint r, TABLE)
{
    const __global uint *literal = starts + labels + (words ? 2 : 0);
    for (uint column = 0, at = r; column < columns; column++, at += rows) {
        put_piece(pen, heap, literal++);
        if (kinds[column] <= FLOAT) {
            put(pen, cells + (ulong)at * CELL, cells[(ulong)at * CELL + CELL - 1]);
            continue;
        }
        const uint start = values[at] >> 32, size = (uint)values[at];
        if (kinds[column] == TEXT) {
            put(pen, texts + start, size);
        } else if (size) {
            for (uint i = 0; i < size; i++) put_piece(pen, heap, starts + items[start + i]);
            pen->at -= separator_size;
        }
    }
    put_piece(pen, heap, literal);
}
#endif

// The bytes of each part: part p is the rows from p * part_size on. `frame` is the bytes of all the literals.
KERNEL measure_rows(uint parts, uint part_size, uint frame, TABLE, __global long *sizes)
{
    TAKE_TASK(part, parts);
    const uint first = part * part_size, end = min(rows, first + part_size);
    long bytes = (long)frame * (end - first), sides = 0;
    for (uint r = first, last = NONE; words && r < end; last = owners[r++]) {
        const uint owner = owners[r];
        if (owner != last) {
            sides = labels_size(items + offsets[owner], offsets[owner + 1] - offsets[owner], starts);
            sides -= 2 * separator_size;
#if BRIEF
            sides += digits_of(counts[owner]) + BRIEF_BYTES;
#endif
        }
        bytes += sides;
    }
#if !BRIEF
    for (uint column = 0; column < columns; column++) {
        const uint kind = kinds[column];
        for (uint at = column * rows + first; at < column * rows + end; at++) {
            if (kind <= FLOAT) bytes += cells[(ulong)at * CELL + CELL - 1];
            else if (kind == TEXT) bytes += (uint)values[at];
            else if ((uint)values[at])
                bytes += labels_size(items + (values[at] >> 32), (uint)values[at], starts) - separator_size;
        }
    }
#endif
    sizes[part] = bytes;
}

INLINE void put_row(Pen *pen, uint r, TABLE)
{
    for (uint side = 0; words && side < 2; side++) {
        const __global uint *own = items + offsets[owners[r]], *mask = masks + r * words;
        put_piece(pen, heap, starts + labels + side);
        for (uint i = 0, size = offsets[owners[r] + 1] - offsets[owners[r]]; i < size; i++)
            if ((mask[i / 32] >> i % 32 & 1) == side) put_piece(pen, heap, starts + own[i]);
        pen->at -= separator_size;
    }
    put_rest(pen, r, TABLE_NAMES);
}

#if LANES == 8
// The rules of one itemset hold the same labels, so a CPU spells them once, and then copies runs of them.
#define LONGEST_SPELLED 448
#define LONGEST_LITERAL 32

typedef struct {
    uchar text[LONGEST_SPELLED + SLACK];
    uint at[33], size;  // label i starts at at[i], and all of them end at `size`
} Spelled;

// Returns false if the itemset is too long.
INLINE bool spell(Spelled *spelled, const __global uint *own, uint size, const __global uchar *heap,
                  const __global uint *starts)
{
    uint at = 0;
    if (size > 32) return false;
    for (uint i = 0; i < size; i++) {
        const uint start = starts[own[i]], bytes = starts[own[i] + 1] - start;
        if (at + bytes > LONGEST_SPELLED) return false;
        for (uint done = 0; done < bytes; done += 16)
            *(bytes16 *)(spelled->text + at + done) = *(const __global bytes16 *)(heap + start + done);
        spelled->at[i] = at;
        at += bytes;
    }
    spelled->at[size] = spelled->size = at;
    return true;
}

INLINE __global uchar *copy_run(__global uchar *text, const Spelled *spelled, uint start, uint end)
{
    uint done = 0;
    do *(__global bytes64 *)(text + done) = *(const bytes64 *)(spelled->text + start + done);
    while ((done += 64) < end - start);
    return text + (end - start);
}

INLINE __global uchar *copy_antecedent(__global uchar *text, const Spelled *spelled, uint mask)
{
    uint start = 0;
    for (; mask; mask &= mask - 1) {
        text = copy_run(text, spelled, start, spelled->at[lowest_bit(mask)]);
        start = spelled->at[lowest_bit(mask) + 1];
    }
    return copy_run(text, spelled, start, spelled->size);
}

INLINE __global uchar *copy_consequent(__global uchar *text, const Spelled *spelled, uint mask)
{
    for (; mask; mask &= mask - 1)
        text = copy_run(text, spelled, spelled->at[lowest_bit(mask)], spelled->at[lowest_bit(mask) + 1]);
    return text;
}

// Write the parts from `first_part` to before `end_part`, a task each. The text of part p starts at part_starts[p],
// counted from the first one's.
KERNEL write_rows(uint tasks, uint first_part, uint end_part, uint part_size, const __global long *part_starts, TABLE,
                  __global uchar *text)
{
    TAKE_TASK(task, tasks);
    const uint part = first_part + task, first = part * part_size, end = min(rows, first + part_size);
    text -= part_starts[first_part];
    Pen pen = {text + part_starts[part], text + part_starts[part + 1]};
    if (!words) {
        for (uint r = first; r < end; r++) put_row(&pen, r, TABLE_NAMES);
        return;
    }
    const __global uchar *opening = heap + starts[labels];
    const uint opening_size = starts[labels + 1] - starts[labels];
    const uint middle_size = starts[labels + 2] - starts[labels + 1];
    const bytes32 middle = *(const __global bytes32 *)(opening + opening_size);
    Spelled spelled;
    long room = LONG_MAX;  // that copying a rule of this itemset needs
#if BRIEF
    uint count_size = 0;  // of " (37, ", which follows the spelled labels
#endif
    for (uint r = first, last = NONE; r < end; last = owners[r++]) {
        const uint owner = owners[r];
        if (owner != last) {
            const uint start = offsets[owner];
            const bool fits = spell(&spelled, items + start, offsets[owner + 1] - start, heap, starts);
            room = fits ? opening_size + spelled.size + 2 * LONGEST_LITERAL + SLACK : LONG_MAX;
#if BRIEF
            count_size = 0;
#endif
        }
        if (room > pen.end - pen.at) {
            put_row(&pen, r, TABLE_NAMES);
            continue;
        }
        if (opening_size) put(&pen, opening, opening_size);
        pen.at = copy_antecedent(pen.at, &spelled, masks[r * words]) - separator_size;
        *(__global bytes32 *)pen.at = middle;
        pen.at = copy_consequent(pen.at + middle_size, &spelled, masks[r * words]) - separator_size;
#if BRIEF
        if (!count_size) {
            const uint digits = digits_of(counts[owner]);
            uchar *own = spelled.text + spelled.size;
            own[0] = ' ', own[1] = '(', own[digits + 2] = ',', own[digits + 3] = ' ';
            count_t rest = counts[owner];
            for (uint d = digits; d; d--, rest /= 10) own[d + 1] = '0' + rest % 10;
            count_size = digits + 4;
        }
        *(__global bytes32 *)pen.at = *(const bytes32 *)(spelled.text + spelled.size);
        store_bytes(pen.at + count_size, confidence_text(counts[owner], antecedent_counts[r]));
        pen.at += count_size + 8;
#else
        put_rest(&pen, r, TABLE_NAMES);
#endif
    }
}
#else
// Write the rows from `first` to before `end`, a window of their text for each task. A part is one row here.
KERNEL write_rows(uint tasks, uint first, uint end, uint part_size, const __global long *row_starts, TABLE,
                  __global ulong2 *text)
{
    TAKE_TASK(window, tasks);
    const long place = row_starts[first] + (long)window * WINDOW;
    uint r = run_at(row_starts, first, end, place);
    Pen pen = {row_starts[r] - place, 0, 0};
    for (; r < end && pen.at < WINDOW; r++) put_row(&pen, r, TABLE_NAMES);
    text[window] = (ulong2)(pen.low, pen.high);
}
#endif
