// Write families of itemsets as lines. See families.h for how they lie.

#include "write/families.h"

// The bytes of each family's text, and its lines.
KERNEL measure_families(uint parts, uint families, FAMILIES, __global long *sizes, __global ushort *lines)
{
    TAKE_TASK(part, parts);
    for (uint f = part_start(families, part, parts), end = part_start(families, part + 1, parts); f < end; f++) {
        const Frame frame = frames[frame_of[f]];
        long twice_the_mean = 2 * ((long)frame.opening_size + frame.ending_size - trim);
        uint optional = 0;
        for (long i = offsets[f]; i < offsets[f + 1]; i++) {
            twice_the_mean += (long)label_size(pieces, items[i]) << (1 - items[i] % 2);
            optional += items[i] % 2;
        }
        sizes[f] = (twice_the_mean << optional) / 2;
        lines[f] = 1 << optional;
    }
}

INLINE uint optional_items(uint f, const __global long *offsets, const __global uint *items)
{
    uint optional = 0;
    for (long i = offsets[f]; i < offsets[f + 1]; i++) optional += items[i] % 2;
    return optional;
}

INLINE void put_line(Pen *pen, uint f, uint optional, uint line, FAMILIES)
{
    const Frame frame = frames[frame_of[f]];
    put(pen, frame_heap + frame.opening, frame.opening_size);
    for (long i = offsets[f]; i < offsets[f + 1]; i++)
        if (items[i] % 2 == 0 || line >> --optional & 1) put_piece(pen, heap, pieces + items[i] / 2);
    pen->at -= trim;
    put(pen, frame_heap + frame.ending, frame.ending_size);
}

#if LANES == 8
// A CPU spells a family's longest line once, and cuts it after each optional label. Every line is then one copy for
// each segment, and the next copy overwrites a label that the line lacks.
//
//   4 9? 12 15 20? 31      segments:  "4 9 "  "12 15 20 "  "31 "
//
// Several families are staged before any is copied, as a load right after the stores that it spans has to wait for
// them, and they for the text's cache misses.
#define STAGED_FAMILIES 16
#define LONGEST_STAGED 1024  // bytes of a line

typedef struct {
    uint cuts[MAX_OPTIONAL + 3];    // segment j begins at cuts[j]
    uint labels[MAX_OPTIONAL + 1];  // the bytes of the label at its end
    uint optional;
} Segments;

// Spell family f at `at`, and return the end. It is LONGEST_STAGED further on if the line is too long.
INLINE uint stage(uchar *text, uint at, Segments *segments, uint f, FAMILIES)
{
    const Frame frame = frames[frame_of[f]];
    const uint limit = at + LONGEST_STAGED;
    if (frame.opening_size >= LONGEST_STAGED || frame.ending_size > SLACK) return limit;
    uint optional = 0;
    segments->cuts[0] = at;
    for (uint done = 0; done < frame.opening_size; done += 32)
        *(bytes32 *)(text + at + done) = *(const __global bytes32 *)(frame_heap + frame.opening + done);
    at += frame.opening_size;
    for (long i = offsets[f], end = offsets[f + 1]; i < end; i++) {
        const uint item = items[i], start = pieces[item / 2], size = pieces[item / 2 + 1] - start;
        if (size >= limit - at) return limit;
        *(bytes16 *)(text + at) = *(const __global bytes16 *)(heap + start);
        if (size > 16)
            for (uint done = 16; done < size; done += 16)
                *(bytes16 *)(text + at + done) = *(const __global bytes16 *)(heap + start + done);
        at += size;
        segments->cuts[optional + 1] = at;
        segments->labels[optional] = size;
        optional += item % 2;
    }
    segments->cuts[optional + 1] = at;
    segments->optional = optional;
    return at;
}

// Write every line of a staged family. Each copy is `vectors` of 32 bytes.
INLINE void copy_lines(__global uchar *text, const uchar *staged, const Segments *segments, uint optional, uint vectors,
                       uint trim, const __global uchar *ending, uint ending_size)
{
    const Segments own = *segments;  // which no store of text can change
    for (uint line = 0; line < 1 << optional; line++) {
        UNROLL for (uint j = 0; j <= MAX_OPTIONAL; j++) {
            const uint start = own.cuts[j];
            for (uint v = 0; v < vectors; v++) ((__global bytes32 *)text)[v] = ((const bytes32 *)(staged + start))[v];
            if (j == optional) {
                text += own.cuts[j + 1] - start - (long)trim;
                break;
            }
            text += own.cuts[j + 1] - start - (line >> (optional - 1 - j) & 1 ? 0 : own.labels[j]);
        }
        ((__global bytes32 *)text)[0] = ((const __global bytes32 *)ending)[0];
        if (vectors > 1) ((__global bytes32 *)text)[1] = ((const __global bytes32 *)ending)[1];
        text += ending_size;
    }
}

// A large family has far fewer ways to begin and to end than it has lines. Those are spelled first, and each line is
// then a head and a tail.
#define LEAST_IN_HALVES 4  // optional items
#define LONGEST_HALF 256   // bytes

typedef struct {
    uchar text[LONGEST_HALF + 32];
    uint size;
    uint overlap;  // with the head, if the ending takes the place of a separator there
} Half;

INLINE void add_to_half(Half *own, const uchar *piece, uint size)
{
    uint done = 0;
    do *(bytes32 *)(own->text + own->size + done) = *(const bytes32 *)(piece + done);
    while ((done += 32) < size);
    own->size += size;
}

// Spell the segments first <= j < end in every way.
INLINE void spell_halves(Half *halves, const uchar *staged, const Segments *segments, uint first, uint end)
{
    for (uint way = 0; way < 1 << (end - first); way++) {
        halves[way].size = 0;
        for (uint j = first; j < end; j++) {
            add_to_half(halves + way, staged + segments->cuts[j], segments->cuts[j + 1] - segments->cuts[j]);
            halves[way].size -= way >> (end - 1 - j) & 1 ? 0 : segments->labels[j];
        }
    }
}

INLINE __global uchar *copy_half(__global uchar *text, const Half *own, uint vectors)
{
    const uint size = own->size;
    for (uint v = 0; v < vectors; v++) ((__global bytes32 *)text)[v] = ((const bytes32 *)own->text)[v];
    return text + size;
}

// Write every line of a staged family, unless a half is too long.
INLINE bool copy_halves(__global uchar *text, const uchar *staged, const Segments *segments, uint trim,
                        const __global uchar *ending, uint ending_size)
{
    const uint optional = segments->optional, early = optional / 2, *cuts = segments->cuts;
    const uint longest = max(cuts[early] - cuts[0], cuts[optional + 1] - cuts[early] + ending_size);
    if (longest > LONGEST_HALF) return false;
    Half heads[1 << MAX_OPTIONAL / 2], tails[1 << MAX_OPTIONAL / 2];
    const Half *heads_end = heads + (1 << early), *tails_end = tails + (1 << (optional - early));
    spell_halves(heads, staged, segments, 0, early);
    spell_halves(tails, staged, segments, early, optional);
    for (Half *tail = tails; tail < tails_end; tail++) {
        add_to_half(tail, staged + cuts[optional], cuts[optional + 1] - cuts[optional]);
        tail->overlap = tail->size ? 0 : trim;
        tail->size -= trim - tail->overlap;
        for (uint done = 0; done < ending_size; done += 32)
            *(bytes32 *)(tail->text + tail->size + done) = *(const __global bytes32 *)(ending + done);
        tail->size += ending_size;
    }
#define COPY_HALVES(vectors)                                     \
    for (const Half *head = heads; head < heads_end; head++)     \
        for (const Half *tail = tails; tail < tails_end; tail++) \
            text = copy_half(copy_half(text, head, vectors) - tail->overlap, tail, vectors)
    if (longest <= 32) COPY_HALVES(1);
    else if (longest <= 64) COPY_HALVES(2);
    else COPY_HALVES(ceil_div(longest, 32));
    return true;
}

// Write the families from `first` to before `end`. The text begins with the first one's.
KERNEL write_families(uint tasks, uint first, uint end, const __global long *starts, FAMILIES, __global uchar *text)
{
    TAKE_TASK(task, tasks);
    const uint stop = first_family(starts, first, end, task + 1, tasks);
    text -= starts[first];
    uchar staged[(STAGED_FAMILIES + 1) * LONGEST_STAGED + SLACK];
    Segments all[STAGED_FAMILIES];
    for (uint f = first_family(starts, first, end, task, tasks); f < stop;) {
        const uint some = min((uint)STAGED_FAMILIES, stop - f);
        for (uint k = 0, at = 0; k < some; k++) {
            const uint after = stage(staged, at, all + k, f + k, FAMILY_NAMES);
            if (after - at < LONGEST_STAGED) at = after;
            else all[k].optional = NONE;
        }
        for (const Segments *segments = all; segments < all + some; segments++, f++) {
            // Near the end of the task's text, a copy could spill into that of the next.
            if (segments->optional == NONE || starts[f + 1] + 2 * LONGEST_STAGED > starts[stop]) {
                Pen pen = {text + starts[f], text + starts[stop]};
                for (uint optional = optional_items(f, offsets, items), line = 0; line < 1 << optional; line++)
                    put_line(&pen, f, optional, line, FAMILY_NAMES);
                continue;
            }
            const Frame frame = frames[frame_of[f]];
            const __global uchar *ending = frame_heap + frame.ending;
            if (segments->optional >= LEAST_IN_HALVES &&
                copy_halves(text + starts[f], staged, segments, trim, ending, frame.ending_size))
                continue;
            uint longest = frame.ending_size;
            for (uint j = 0; j <= segments->optional; j++)
                longest = max(longest, segments->cuts[j + 1] - segments->cuts[j]);
#define COPY_LINES(optional, vectors) \
    copy_lines(text + starts[f], staged, segments, optional, vectors, trim, ending, frame.ending_size)
            if (longest > 64) COPY_LINES(segments->optional, ceil_div(longest, 32));
            else if (longest > 32) COPY_LINES(segments->optional, 2);
            else switch (segments->optional) {  // with a constant, the segments stay in registers
                case 0: COPY_LINES(0, 1); break;
                case 1: COPY_LINES(1, 1); break;
                case 2: COPY_LINES(2, 1); break;
                case 3: COPY_LINES(3, 1); break;
                default: COPY_LINES(segments->optional, 1);
            }
        }
    }
}
#else
// Write the families from `first` to before `end`, a window of their text for each task.
KERNEL write_families(uint tasks, uint first, uint end, const __global long *starts, FAMILIES, __global ulong2 *text)
{
    TAKE_TASK(window, tasks);
    const long place = starts[first] + (long)window * WINDOW;
    Pen pen = {0, 0, 0};
    for (uint f = run_at(starts, first, end, place); f < end && pen.at < WINDOW;) {
        // Find the line under the pen. Each optional item halves the lines left: those without it come first.
        const uint optional = optional_items(f, offsets, items);
        long within = place + pen.at - starts[f], bytes = starts[f + 1] - starts[f];
        uint line = 0, undecided = optional;
        for (long i = offsets[f]; undecided; i++) {
            if (items[i] % 2 == 0) continue;
            const long without = (bytes - ((long)label_size(pieces, items[i]) << --undecided)) / 2;
            const bool holds = within >= without;
            line |= (uint)holds << undecided;
            within -= holds ? without : 0;
            bytes = holds ? bytes - without : without;
        }
        pen.at -= within;
        put_line(&pen, f, optional, line, FAMILY_NAMES);
        f += place + pen.at == starts[f + 1];
    }
    text[window] = (ulong2)(pen.low, pen.high);
}
#endif

// Parquet's repetition levels: a bit for each item of each line, which is 0 for a line's first. Here every label is
// `width` bytes and a line has nothing else. A task makes `words` words of the bits.
KERNEL mark_lines(uint tasks, uint words, uint first, uint end, const __global long *starts, uint width,
                  const __global long *offsets, const __global ushort *lines, __global ulong *levels)
{
    TAKE_TASK(task, tasks);
    const long begin = (long)task * words * 64, stop = (long)words * 64;
    levels += task * words;
    for (uint w = 0; w < words; w++) levels[w] = ~0UL;
    uint f = run_at(starts, first, end, starts[first] + begin * width);
    ulong word = ~0UL;
    long at = (starts[f] - starts[first]) / width - begin, word_at = 0;
    for (; f < end && at < stop; f++) {
        const uint required = offsets[f + 1] - offsets[f] - lowest_bit(lines[f]);
        for (uint line = 0, last = lines[f]; line < last; at += required + ones64(line++)) {
            if (at < 0 || at >= stop) continue;
            word = (at >> 6 == word_at ? word : ~0UL) & ~(1UL << (at & 63));
            levels[word_at = at >> 6] = word;
        }
    }
}
