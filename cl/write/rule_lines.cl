// Write rules as lines of the formats that hold floats: spmf, csv and jsonl.
//
//   heap:     label and separator | ... | literal 0 | literal 1 | ... | the word for infinity
//   line:     literal 0, antecedent, literal 1, consequent, literal 2, number 0, literal 3, number 1, ..., last literal
//   numbers:  column 0 of every rule | column 1 | ...      each an integer, or the bits of a double
//
// A float's size is known only once it is spelled. So each part writes into room for its longest possible text,
// and a second kernel closes the gaps.

#include "common/instructions.h"
#include "write/decimal.h"

#define INFINITE 0x7ff0000000000000UL

// Returns the end of the copy, and may read and write up to 8 bytes beyond.
INLINE __global uchar *copy_piece(__global uchar *text, const __global uchar *heap, const __global uint *start)
{
    const uint size = start[1] - start[0];
    heap += start[0];
    for (uint done = 0; done < size; done += 8) store_bytes(text + done, load_bytes(heap + done));
    return text + size;
}

// Part p is the rules from p * part_size on. Bit c of `floats` is set when column c holds doubles.
KERNEL spell_lines(uint parts, uint part_size, uint rules, const __global uint *offsets, const __global uint *items,
                   const __global uint *owners, uint words, const __global uint *masks, const __global ulong *numbers,
                   uint columns, uint floats, const __global uchar *heap, const __global uint *starts, uint labels,
                   uint separator_size, const __global ulong *powers, const __global long *room_starts,
                   __global uchar *room, __global long *sizes)
{
    TAKE_TASK(part, parts);
    const __global uint *literals = starts + labels;
    __global uchar *text = room + room_starts[part];
    for (uint r = part * part_size, end = min(rules, r + part_size); r < end; r++) {
        const __global uint *own = items + offsets[owners[r]], *mask = masks + r * words;
        const uint size = offsets[owners[r] + 1] - offsets[owners[r]];
        for (uint side = 0; side < 2; side++) {
            text = copy_piece(text, heap, literals + side);
            for (uint i = 0; i < size; i++)
                if ((mask[i / 32] >> i % 32 & 1) == side) text = copy_piece(text, heap, starts + own[i]);
            text -= separator_size;
        }
        for (uint column = 0; column < columns; column++) {
            const ulong number = numbers[column * rules + r];
            text = copy_piece(text, heap, literals + 2 + column);
            if (!(floats >> column & 1))
                text = spell_integer(text, number);
            else if (number == INFINITE)
                text = copy_piece(text, heap, literals + 3 + columns);
            else
                text = spell_float(text, number, powers);
        }
        text = copy_piece(text, heap, literals + 2 + columns);
    }
    sizes[part] = text - (room + room_starts[part]);
}

KERNEL close_gaps(uint parts, const __global long *room_starts, const __global uchar *room,
                  const __global long *text_starts, __global uchar *text)
{
    TAKE_TASK(part, parts);
    const long size = text_starts[part + 1] - text_starts[part];
    room += room_starts[part], text += text_starts[part];
    long done = 0;
    for (; done + 8 <= size; done += 8) store_bytes(text + done, load_bytes(room + done));
    for (; done < size; done++) text[done] = room[done];
}
