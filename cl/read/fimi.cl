// Split FIMI text into tokens and lines, 64 bytes at a time.
//
//   text     1 2 _ 7 \n 3 0 _ _ 4 \n     A work-item takes a segment of the text, and owns the tokens that
//   starts   1 . . 1 .  1 . . . 1 .      start in it. `measure` counts them, the host adds the counts up,
//   breaks   . . . . 1  . . . . . 1      and `parse` writes each token and line to its final place.

#include "read/tokens.h"

#define FIRST_PRINTABLE 0x21
#define STEP 64
#define HELD 256  // tokens that a CPU gathers before it converts them together

typedef struct {
    ulong blanks, starts, breaks;
} Marks;

// Classify the 64 bytes at `at`. On entry, the top bit of `blanks` describes the byte before them.
INLINE Marks mark(const __global uchar *at, ulong blanks_before)
{
    const ulong blanks = bytes_between(at, 0, ' ');
    const ulong feeds = bytes_between(at, '\n', '\n');
    const ulong lone_returns = bytes_between(at, '\r', '\r') & ~(feeds >> 1 | (ulong)(at[STEP] == '\n') << 63);
    return (Marks){blanks, ~blanks & (blanks << 1 | blanks_before >> 63), feeds | lone_returns};
}

INLINE ulong blank_before(const __global uchar *text, uint at) { return at == 0 || text[at - 1] <= ' ' ? ~0UL : 0; }

// Per segment: its tokens, its line breaks, and whether it holds a control character.
KERNEL measure(uint segments, const __global uchar *text, uint size, uint segment_size, __global uint *found)
{
    TAKE_TASK(segment, segments);
    const uint first = segment * segment_size, end = min(size, first + segment_size);
    Marks marks = {blank_before(text, first), 0, 0};
    uint tokens = 0, lines = 0;
    ulong controls = 0;
    for (uint at = first; at < end; at += STEP) {
        marks = mark(text + at, marks.blanks);
        tokens += ones64(marks.starts);
        lines += ones64(marks.breaks);
        controls |= bytes_between(text + at, 0, ' ' - 1) & ~bytes_between(text + at, '\t', '\r');
    }
    found[segment] = tokens;
    found[segments + segment] = lines;
    found[2 * segments + segment] = controls != 0;
}

// Turn the held tokens into codes, and return the largest.
INLINE uint convert(const ulong *heads, const uint *positions, uint held, __global uint *codes)
{
    codes_t largest = 0;
    uint lanes[LANES], done = 0, top = 0;
    for (; done + LANES <= held; done += LANES) {
        const codes_t some = token_codes(load_lanes(heads + done), load_lanes(positions + done), FIRST_PRINTABLE);
        store_lanes(some, codes + done);
        largest = largest > some ? largest : some;
    }
    if (done < held) {
        store_lanes(token_codes(load_lanes(heads + done), load_lanes(positions + done), FIRST_PRINTABLE), lanes);
        for (uint lane = 0; done + lane < held; lane++) top = max(top, codes[done + lane] = lanes[lane]);
    }
    store_lanes(largest, lanes);
    UNROLL for (uint lane = 0; lane < LANES; lane++) top = max(top, lanes[lane]);
    return top;
}

// Write the code of every token, the number of tokens up to each line break, and each segment's largest code.
KERNEL parse(uint segments, const __global uchar *text, uint size, uint segment_size, const __global uint *first_token,
             const __global uint *first_line, __global uint *codes, __global uint *line_ends, __global uint *largest)
{
    TAKE_TASK(segment, segments);
    const uint first = segment * segment_size, end = min(size, first + segment_size);
#if LANES == 8
    ulong heads[HELD + STEP / 2 + LANES] = {0};
    uint positions[HELD + STEP / 2 + LANES] = {0};
#endif
    Marks marks = {blank_before(text, first), 0, 0};
    uint written = first_token[segment], line = first_line[segment], held = 0, top = 0;

    for (uint at = first; at < end; at += STEP) {
        marks = mark(text + at, marks.blanks);
        for (ulong breaks = marks.breaks; breaks; breaks &= breaks - 1)
            line_ends[line++] = written + held + ones64(marks.starts & (breaks ^ (breaks - 1)));

#if LANES == 1
        // A GPU would keep held tokens in slow memory, and gains nothing by converting them together.
        for (ulong starts = marks.starts; starts; starts &= starts - 1) {
            const uint position = at + lowest_bit(starts);
            top = max(top, codes[written++] = token_codes(load_bytes(text + position), position, FIRST_PRINTABLE));
        }
#else
        // Whole groups of LANES make the loop predictable. What lies past the last token is overwritten.
        const uint tokens = ones64(marks.starts);
        ulong starts = marks.starts;
        for (uint token = held; token < held + tokens; token += LANES) {
            UNROLL for (uint lane = 0; lane < LANES; lane++) {
                positions[token + lane] = at + lowest_bit(starts);
                heads[token + lane] = load_bytes(text + at + lowest_bit(starts));
                starts &= starts - 1;
            }
        }
        held += tokens;
        if (held > HELD || at + STEP >= end) {
            top = max(top, convert(heads, positions, held, codes + written));
            written += held;
            held = 0;
        }
#endif
    }
    largest[segment] = top;
}
