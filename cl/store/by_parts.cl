// Turn transactions into a chunk on a CPU.
//
//   codes --translate--> items --count_rows, total_rows--> the chunk's index --scatter--> its rows
//
// A part is a range of the chunk's transactions that starts on a multiple of 64, so no two parts
// touch the same lane of a bitmap. Each part has a cell per item.

#include "common/chunk.h"
#include "store/codes.h"

#define SPARE 64  // TIDs between the parts' spare places, which must not share a cache line

typedef struct {
    uint count;  // of the item in the part; later, where its next TID goes
    uint marks;  // the last transaction that held the item, plus 1; later, its bits for 32 transactions
} Cell;

// Write the kept items of the codes first <= i < end from place `kept` on, and return the place after them.
INLINE uint keep_items(const __global uchar *codes, uint code_bytes, uint first, uint end, const __global uint *item_of,
                       uint last_code, __global uint *items, uint kept)
{
    for (size_t i = first; i < end; i++) {
        const uint item = item_of[min(code_at(codes, code_bytes, i), last_code)];
        items[kept] = item - 1;
        kept += item != 0;
    }
    return kept;
}

// Write the kept items of each transaction, from `first_entry` on. item_of holds 0, or an item plus 1; codes from
// `last_code` on are all dropped.
CPU_KERNEL translate(uint parts, const __global uint *offsets, const __global uchar *codes, uint code_bytes,
                     uint transactions, const __global uint *item_of, uint last_code, uint first_transaction,
                     uint first_entry, __global uint2 *bounds, __global uint *items)
{
    TAKE_TASK(part, parts);
    const uint first = part_start(transactions, part, parts), end = part_start(transactions, part + 1, parts);
    uint kept = first_entry + offsets[first] - offsets[0];
    for (uint t = first; t < end; t++) {
        const uint start = kept, from = offsets[t], upto = offsets[t + 1];
        FOR_CODE_BYTES(bytes, code_bytes, kept = keep_items(codes, bytes, from, upto, item_of, last_code, items, kept));
        bounds[first_transaction + t] = (uint2)(start, kept);
    }
}

// Count each item once per transaction, and blank out its repeats.
CPU_KERNEL count_rows(uint parts, uint part_size, uint transactions, const __global uint2 *bounds, __global uint *items,
                      uint item_count, __global Cell *all_cells)
{
    TAKE_TASK(part, parts);
    __global Cell *cells = all_cells + part * item_count;
    for (uint t = part * part_size; t < min(transactions, (part + 1) * part_size); t++) {
        const uint2 bound = bounds[t];
        for (uint i = bound.x; i < bound.y; i++) {
            const Cell cell = cells[items[i]];
            if (cell.marks == t + 1) items[i] = NONE;
            else cells[items[i]] = (Cell){cell.count + 1, t + 1};
        }
    }
}

// Total each item over the parts, leaving in each cell the count of the parts before it.
CPU_KERNEL total_rows(uint slices, uint parts, uint item_count, __global Cell *cells, __global uint *counts)
{
    TAKE_TASK(slice, slices);
    for (uint item = part_start(item_count, slice, slices); item < part_start(item_count, slice + 1, slices); item++) {
        uint total = 0;
        for (uint part = 0; part < parts; part++) {
            const uint count = cells[part * item_count + item].count;
            cells[part * item_count + item].count = total;
            total += count;
        }
        counts[item] = total;
    }
}

// Set each entry's bit, or write its TID. To spare a branch, every entry does both: bits gather in the cells, where
// those of lists are ignored, and the TIDs of bitmaps fall on the part's own spare place after the lists.
CPU_KERNEL scatter(uint parts, uint part_size, uint transactions, const __global uint2 *bounds,
                   const __global uint *items, uint item_count, __global Cell *all_cells, const __global Span *spans,
                   uint width, const __global uint *dense_items, uint dense_count, __global uint *bitmap_halves,
                   uint list_entries, __global ushort *tid_values)
{
    TAKE_TASK(part, parts);
    __global Cell *cells = all_cells + part * item_count;
    for (uint item = 0; item < item_count; item++) {
        const uint next =
            is_bitmap(spans[item], width) ? list_entries + SPARE * part : spans[item].start + cells[item].count;
        cells[item] = (Cell){next, 0};
    }
    const uint end = min(transactions, (part + 1) * part_size);
    for (uint t = part * part_size; t < end; t++) {
        const uint2 bound = bounds[t];
        for (uint i = bound.x; i < bound.y; i++) {
            const uint item = items[i];
            if (item == NONE) continue;
            const uint next = cells[item].count;
            tid_values[next] = t;
            cells[item].count = next + (next < list_entries);
            cells[item].marks |= 1u << t % 32;
        }
        if (t % 32 < 31 && t + 1 < end) continue;
        for (uint row = 0; row < dense_count; row++) {
            bitmap_halves[2 * row * width + t / 32] = cells[dense_items[row]].marks;
            cells[dense_items[row]].marks = 0;
        }
    }
}
