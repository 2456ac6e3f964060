// Split FIMI text into tokens and lines, 64 bytes at a time.
//
//   text     1 2 _ 7 \n 3 0 _ _ 4 \n     A work-item takes a segment of the text, and owns the tokens that
//   starts   1 . . 1 .  1 . . . 1 .      start in it. `measure` counts them, `add_up` sums the counts,
//   breaks   . . . . 1  . . . . . 1      and `parse` writes each token and line to its final place.

#include "read/tokens.h"

#define FIRST_PRINTABLE 0x21
#define STEP 64
#define HELD 512  // tokens that a CPU gathers before it converts them together

typedef struct {
    ulong blanks, starts, breaks;
} Marks;

// Classify the 64 bytes at `at`. On entry, the top bit of `blanks` describes the byte before them.
INLINE Marks mark(const __global uchar *at, ulong blanks_before)
{
    const ulong blanks = bytes_between(at, 0, ' ');
    return (Marks){blanks, ~blanks & (blanks << 1 | blanks_before >> 63), line_breaks(at)};
}

INLINE ulong blank_before(const __global uchar *text, uint at) { return at == 0 || text[at - 1] <= ' ' ? ~0UL : 0; }

// What a block of text holds. The host starts it as zeros, and reads this declaration.
typedef struct {
    uint tokens, lines;
    uint controls;  // 1 if there is a control character
    uint largest;   // code
} Contents;

#define BLOCK const __global uchar *text, uint size, uint segment_size
#define SEGMENT_START min(size, (uint)get_global_id(0) * segment_size)

// Count the tokens and the line breaks of each team, and those before each segment within its team.
KERNEL measure(BLOCK, __global uint2 *before_segment, __global uint2 *of_team, __global Contents *contents)
{
    SHARED uint room[SCAN_ROOM];
    const uint first = SEGMENT_START, end = min(size, first + segment_size);
    Marks marks = {blank_before(text, first), 0, 0};
    uint tokens = 0, lines = 0, team_tokens, team_lines;
    ulong controls = 0;
    for (uint at = first; at < end; at += STEP) {
        marks = mark(text + at, marks.blanks);
        tokens += ones64(marks.starts);
        lines += ones64(marks.breaks);
        controls |= bytes_between(text + at, 0, ' ' - 1) & ~bytes_between(text + at, '\t', '\r');
    }
    if (controls) atomic_or(&contents->controls, 1);
    tokens = team_sum_before(tokens, room, &team_tokens);
    lines = team_sum_before(lines, room, &team_lines);
    before_segment[get_global_id(0)] = (uint2)(tokens, lines);
    if (LEADER) of_team[TEAM] = (uint2)(team_tokens, team_lines);
}

// One team: replace each team's counts with the sum of those before it.
KERNEL add_up(uint teams, __global uint2 *of_team, __global Contents *contents)
{
    SHARED uint room[SCAN_ROOM];
    const uint first = part_start(teams, WORK_ITEM, GROUP), end = part_start(teams, WORK_ITEM + 1, GROUP);
    uint2 sum = 0;
    uint tokens, lines;
    for (uint team = first; team < end; team++) sum += of_team[team];
    sum.x = team_sum_before(sum.x, room, &tokens);
    sum.y = team_sum_before(sum.y, room, &lines);
    for (uint team = first; team < end; team++) {
        const uint2 own = of_team[team];
        of_team[team] = sum;
        sum += own;
    }
    if (LEADER) contents->tokens = tokens, contents->lines = lines;
}

// The eight bytes at a position, from whole 32-bit words: a GPU would otherwise load them one by one.
INLINE ulong load_head(const __global uchar *text, uint position)
{
    const __global uint *words = (const __global uint *)text + position / 4;
    const uint skipped = position % 4 * 8;
    return upsample(words[1], words[0]) >> skipped | (ulong)words[2] << 1 << (63 - skipped);
}

// Tokens that a CPU has found: the first eight bytes of each, the step that it starts in, and its place in that.
#define HELD_ROOM (HELD + STEP / 2 + LANES)
typedef struct {
    ulong heads[HELD_ROOM];
    uint steps[HELD_ROOM], places[HELD_ROOM];
} Held;

INLINE codes_t codes_of_held(const Held *held, size_t first)
{
    const codes_t positions = load_lanes(held->steps + first) + load_lanes(held->places + first);
    return token_codes(load_lanes(held->heads + first), positions, FIRST_PRINTABLE);
}

// Turn so many held tokens into codes, and return the largest.
INLINE uint convert(const Held *held, size_t tokens, __global uint *codes)
{
    codes_t largest = 0;
    uint lanes[LANES], top = 0;
    size_t done = 0;
    for (; done + LANES <= tokens; done += LANES) {
        const codes_t some = codes_of_held(held, done);
        store_lanes(some, codes + done);
        largest = largest > some ? largest : some;
    }
    if (done < tokens) {
        store_lanes(codes_of_held(held, done), lanes);
        for (uint lane = 0; done + lane < tokens; lane++) top = max(top, codes[done + lane] = lanes[lane]);
    }
    store_lanes(largest, lanes);
    UNROLL for (uint lane = 0; lane < LANES; lane++) top = max(top, lanes[lane]);
    return top;
}

// Write the code of every token, and the number of tokens up to each line break. The host had to guess how many there
// are: if either does not fit its room, nothing is written.
KERNEL parse(BLOCK, const __global uint2 *before_segment, const __global uint2 *before_team, uint code_room,
             uint line_room, __global uint *codes, __global uint *line_ends, __global Contents *contents)
{
    SHARED uint team_top;
    const bool fits = contents->tokens <= code_room && contents->lines <= line_room;
    const uint first = SEGMENT_START, end = fits ? min(size, first + segment_size) : first;
    const uint2 before = before_team[TEAM] + before_segment[get_global_id(0)];
    if (LEADER) team_top = 0;
    team_sync();
#if LANES == 8
    Held found = {0};
#endif
    Marks marks = {blank_before(text, first), 0, 0};
    uint written = before.x, line = before.y, held = 0, top = 0;

    for (uint at = first; at < end; at += STEP) {
        marks = mark(text + at, marks.blanks);
        for (ulong breaks = marks.breaks; breaks; breaks &= breaks - 1)
            line_ends[line++] = written + held + ones64(marks.starts & (breaks ^ (breaks - 1)));

#if LANES == 1
        // A GPU would keep held tokens in slow memory, and gains nothing by converting them together.
        for (ulong starts = marks.starts; starts; starts &= starts - 1) {
            const uint position = at + lowest_bit(starts);
            top = max(top, codes[written++] = token_codes(load_head(text, position), position, FIRST_PRINTABLE));
        }
#else
        // Whole groups of LANES make the loop predictable. What lies past the last token is overwritten.
        const uint tokens = ones64(marks.starts);
        ulong starts = marks.starts;
        const __global uchar *step = text + at;
        for (size_t token = held; token < held + tokens; token += LANES) {
            store_lanes((codes_t)at, found.steps + token);
            UNROLL for (uint lane = 0; lane < LANES; lane++, starts &= starts - 1) {
                found.places[token + lane] = lowest_bit(starts);
                found.heads[token + lane] = load_bytes(step + lowest_bit(starts));
            }
        }
        held += tokens;
        if (held > HELD || at + STEP >= end) {
            top = max(top, convert(&found, held, codes + written));
            written += held;
            held = 0;
        }
#endif
    }
    team_max(&team_top, top);
    team_sync();
    if (LEADER) atomic_max(&contents->largest, team_top);
}
