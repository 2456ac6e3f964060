// Write families of itemsets as Zstandard frames (RFC 8878), without ever spelling most of their lines.
//
// A frame is literal bytes, and sequences that each say: take so many literals, then copy so many bytes from so far
// back. A compressor has to search for those copies, and here they are known. Each optional item, from the last to the
// first, doubles a family's lines by inserting its label at one place in each, so a line is one sequence:
//
//   4 12 (7)|4 12 20 (7)|4 9 12 (7)|4 9 12 20 (7)|       the family 4 9? 12 20?
//   =========....===......==........==............       = literals, . copies
//
// A first line copies what it shares with the one before at its start, and before its ending. Literals are stored as
// they are, and sequences with the format's predefined codes. The host sees to it that no line passes LONGEST_LINE.
// A task goes through many families alone, so this is for CPUs.

#include "write/families.h"

#define LONGEST_LINE 256          // as in oclfim/write/zstd_frames.py, like the next two
#define WORK_WORDS (1 << 15)      // of a task: two first lines, and then the sequences of one frame
#define ROOM_PER_TASK 64          // bytes, beyond 9/8 of its text
#define LINE_WORDS (LONGEST_LINE / 8 + 8)
#define FRAME_TEXT (48 << 10)  // bytes after which a frame ends. With one more family, it stays within a block.
#define LEAST_COPY 6           // bytes; a sequence would take more room than fewer literals
#define HEADERS 12             // bytes of the frame's, the block's and the literals'

// The host's tables, each of uints. For a length: its code | its extra bits << 8.
// For a code and the next state: the state | the number of bits << 8 | the bits << 16.
#define LITERAL_LENGTHS 0
#define COPY_LENGTHS 64
#define LITERAL_STATES 1024
#define COPY_STATES (LITERAL_STATES + 64 * 64)
#define OFFSET_STATES (COPY_STATES + 64 * 64)

typedef struct {
    __global uchar *literals, *taken;  // the end of all literals, and of those that sequences have taken
    __global ulong *sequences;         // the end of them: literals << 40 | bytes copied << 20 | offset
    uint at;                           // the bytes of text in the frame
} Packer;

INLINE void add_literals(Packer *packer, const __global uchar *bytes, uint size)
{
    uint done = 0;
    do store_bytes(packer->literals + done, load_bytes(bytes + done));
    while ((done += 8) < size);
    packer->literals += size, packer->at += size;
}

INLINE void add_copy(Packer *packer, uint from, uint size)
{
    *packer->sequences++ = (ulong)(packer->literals - packer->taken) << 40 | (ulong)size << 20 | (packer->at - from);
    packer->taken = packer->literals, packer->at += size;
}

// `bytes` also stand in the frame's text at `from`.
INLINE void add_known(Packer *packer, const __global uchar *bytes, uint from, uint size)
{
    if (size >= LEAST_COPY) add_copy(packer, from, size);
    else add_literals(packer, bytes, size);
}

INLINE __global uchar *append(__global uchar *text, const __global uchar *bytes, uint size)
{
    uint done = 0;
    do store_bytes(text + done, load_bytes(bytes + done));
    while ((done += 8) < size);
    return text + size;
}

// A first line, without its ending. Eight bytes before its text may be read.
typedef struct {
    __global uchar *text;
    uint size, at;
} Line;

INLINE void add_first_line(Packer *packer, Line line, Line before)
{
    const uint most = min(line.size, before.size);
    uint head = 0, tail = 0, same;
    do head += same = lowest_bit(load_bytes(line.text + head) ^ load_bytes(before.text + head)) / 8;
    while (same == 8 && head < most);
    head = min(head, most);
    const __global uchar *last = line.text + line.size - 8, *last_before = before.text + before.size - 8;
    do tail += same = clz(load_bytes(last - tail) ^ load_bytes(last_before - tail)) / 8;
    while (same == 8 && tail < most - head);
    tail = min(tail, most - head);
    add_known(packer, line.text, before.at, head);
    add_literals(packer, line.text + head, line.size - head - tail);
    add_known(packer, line.text + line.size - tail, before.at + before.size - tail, tail);
}

// `line->text` is free, and gets the family's first line. `work` has room for its optional items and its lines' sizes.
INLINE void add_family(Packer *packer, Line *line, Line before, __global ushort *work, uint f, FAMILIES)
{
    const Frame frame = frames[frame_of[f]];
    __global ushort *cuts = work, *places = cuts + MAX_OPTIONAL + 1, *sizes = places + MAX_OPTIONAL + 1;
    const __global uint *own = items + offsets[f];
    uint optional = 0, at = append(line->text, frame_heap + frame.opening, frame.opening_size) - line->text;
    for (uint i = 0, size = offsets[f + 1] - offsets[f]; i < size; i++) {
        const uint item = own[i], bytes = label_size(pieces, item);
        cuts[optional] = at, places[optional] = i;
        optional += item % 2;
        store_bytes(line->text + at, load_bytes(heap + pieces[item / 2]));  // no label is longer
        at += item % 2 ? 0 : bytes;
    }
    line->size = at - trim, line->at = packer->at;
    add_first_line(packer, *line, before);
    add_literals(packer, frame_heap + frame.ending, frame.ending_size);
    sizes[0] = line->size + frame.ending_size;

    // After a required label, an optional one goes before the separator, and brings its own in front.
#define CUT(j) (cuts[j] > frame.opening_size ? cuts[j] - trim : cuts[j])
    if (optional) add_known(packer, line->text, line->at, CUT(optional - 1));
    for (uint lines = 1; optional--; lines *= 2) {
        const uint item = own[places[optional]], size = label_size(pieces, item), cut = CUT(optional);
        const __global uchar *piece = heap + pieces[item / 2];
        ulong label = load_bytes(piece);
        if (cut < cuts[optional]) label = label << 8 * trim | (load_bytes(piece + size - trim) & ~(~0UL << 8 * trim));
        // A copy runs from the cut in one line to that in the next, where the next label goes.
        const uint last_cut = optional ? CUT(optional - 1) : 0;
        for (uint k = 0, from = line->at + cut; k < lines; from += sizes[k++]) {
            store_bytes(packer->literals, label);
            packer->literals += size, packer->at += size;
            add_copy(packer, from, sizes[k] - (k + 1 == lines ? cut - last_cut : 0));
            sizes[lines + k] = sizes[k] + size;
        }
    }
}

typedef struct {
    __global uchar *at;
    ulong bits;
    uint used;
} Bits;

INLINE void add_bits(Bits *stream, uint value, uint size)
{
    stream->bits |= (ulong)value << stream->used;
    stream->used += size;
}

INLINE void flush_bits(Bits *stream)
{
    store_bytes(stream->at, stream->bits);
    stream->at += stream->used / 8;
    stream->bits >>= stream->used & ~7u;
    stream->used %= 8;
}

// The state for a code, from which a reader gets to `next`. The last sequence has no next one.
INLINE uint add_state(Bits *stream, const __global uint *states, uint code, uint next, bool is_last)
{
    const uint entry = states[64 * code + next];
    if (!is_last) add_bits(stream, entry >> 16, entry >> 8 & 255);
    return entry & 255;
}

// The sequences, from the last to the first, as they are read backwards. Returns the end.
INLINE __global uchar *write_sequences(__global uchar *at, const __global ulong *first, const __global ulong *end,
                                       const __global uint *tables)
{
    const uint number = end - first;
    if (number >= 128) *at++ = 128 + (number >> 8);
    *at++ = number;
    if (!number) return at;
    *at++ = 0;  // predefined codes
    Bits stream = {at, 0, 0};
    uint literal_state = 0, copy_state = 0, offset_state = 0;
    for (const __global ulong *sequence = end; sequence-- > first;) {
        const uint literals = *sequence >> 40, copied = (*sequence >> 20 & 0xfffff) - 3;
        const uint offset = (*sequence & 0xfffff) + 3, offset_code = 31 - clz(offset), log = 31 - clz(literals | 1);
        const uint literal_code = literals < 64 ? tables[LITERAL_LENGTHS + literals] : (log + 19) | log << 8;
        const uint copy_code = tables[COPY_LENGTHS + copied];
        const bool is_last = sequence + 1 == end;
        offset_state = add_state(&stream, tables + OFFSET_STATES, offset_code, offset_state, is_last);
        copy_state = add_state(&stream, tables + COPY_STATES, copy_code & 255, copy_state, is_last);
        literal_state = add_state(&stream, tables + LITERAL_STATES, literal_code & 255, literal_state, is_last);
        add_bits(&stream, literals & ~(~0u << (literal_code >> 8)), literal_code >> 8);
        if (literals >= 64) flush_bits(&stream);  // or the word could overflow
        add_bits(&stream, copied & ~(~0u << (copy_code >> 8)), copy_code >> 8);
        add_bits(&stream, offset - (1 << offset_code), offset_code);
        flush_bits(&stream);
    }
    add_bits(&stream, copy_state | offset_state << 6 | literal_state << 11 | 1 << 17, 18);
    flush_bits(&stream);
    return stream.at + (stream.used > 0);
}

INLINE void store_three(__global uchar *at, uint value) { at[0] = value, at[1] = value >> 8, at[2] = value >> 16; }

// Pack the families from `first` to before `end`. Each task's frames lie in `room`, between its two `bounds`.
CPU_KERNEL pack_families(uint tasks, uint first, uint end, const __global long *starts, FAMILIES,
                         const __global uint *tables, __global ulong *all_work, __global long *bounds,
                         __global uchar *room)
{
    TAKE_TASK(task, tasks);
    uint f = first_family(starts, first, end, task, tasks);
    const uint stop = first_family(starts, first, end, task + 1, tasks);
    __global ulong *const work = all_work + (ulong)task * WORK_WORDS, *const sequences = work + 4 * LINE_WORDS;
    __global uchar *frame = room + (bounds[2 * task] = (starts[f] - starts[first]) * 9 / 8 + task * ROOM_PER_TASK);
    while (f < stop) {
        Packer packer = {frame + HEADERS, frame + HEADERS, sequences, 0};
        Line line = {(__global uchar *)(work + 1), 0, 0}, before = {(__global uchar *)(work + 1 + LINE_WORDS), 0, 0};
        for (; f < stop && packer.at < FRAME_TEXT; f++) {
            add_family(&packer, &line, before, (__global ushort *)(work + 2 * LINE_WORDS), f, FAMILY_NAMES);
            const Line free = before;
            before = line, line = free;
        }
        __global uchar *const after = write_sequences(packer.literals, sequences, packer.sequences, tables);
        store_bytes(frame, 0xfd2fb528UL | 7UL << 43);                      // the magic number; a window of 128 KiB
        store_three(frame + 6, (after - frame - 9) << 3 | 5);              // one compressed block
        store_three(frame + 9, (packer.literals - frame - HEADERS) << 4 | 12);  // raw literals
        frame = after;
    }
    bounds[2 * task + 1] = frame - room;
}
