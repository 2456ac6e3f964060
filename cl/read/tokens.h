// Tokens and their codes.
//
// A plain number below DIRECT is its own code. Any other token is a word: it is first marked as
// PENDING | its position in the text, and then looked up in the vocabulary (vocabulary.cl).
// The text is followed by at least 128 bytes of padding that end a token.

#include "common/instructions.h"

#define DIRECT (1u << 23)
#define PENDING 0x80000000u
#define EACH_BYTE(value) (0x0101010101010101UL * (value))

#if LANES == 8
typedef uint8 codes_t;
#define to_codes convert_uint8
#define load_lanes(at) vload8(0, at)
#define store_lanes(values, at) vstore8(values, 0, at)
#else
typedef uint codes_t;
#define to_codes convert_uint
#define load_lanes(at) (*(at))
#define store_lanes(values, at) (*(at) = (values))
#endif

// Bit i is set when byte i of these 64 ends a line: a line feed, or a carriage return without one.
INLINE ulong line_breaks(const __global uchar *at)
{
    const ulong feeds = bytes_between(at, '\n', '\n');
    return feeds | (bytes_between(at, '\r', '\r') & ~(feeds >> 1 | (ulong)(at[64] == '\n') << 63));
}

// The eight decimal digits in each lane as a number, after they have been moved up past the bytes that are not
// `leading`, whose top bit is clear.
INLINE word joined_digits(word digits, word leading)
{
#ifdef USE_AVX2
    typedef short shorts16 __attribute__((vector_size(32)));
    const chars32 tens = __builtin_astype((ulong4)0x010a010a010a010aUL, chars32);
    const shorts16 hundreds = __builtin_astype((ulong4)0x0001006400010064UL, shorts16);
    const word unused = ~leading >> 4 & EACH_BYTE(8);
    union { word all; ulong4 halves[2]; } fours = {digits}, shifts = {unused};
    UNROLL for (uint i = 0; i < 2; i++) {
        const ulong4 moved = fours.halves[i] << byte_sums(__builtin_astype(shifts.halves[i], chars32));
        const shorts16 pairs = __builtin_ia32_pmaddubsw256(__builtin_astype(moved, chars32), tens);
        fours.halves[i] = __builtin_astype(__builtin_ia32_pmaddwd256(pairs, hundreds), ulong4);
    }
    const word value = fours.all;
#else
    word value = digits << (64 - (ones(leading) & ~7UL));
    value = (value * 10 + (value >> 8)) & 0x00ff00ff00ff00ffUL;
    value = (value * 100 + (value >> 16)) & 0x0000ffff0000ffffUL;
#endif
    return (value & 0xffffffffUL) * 10000 + (value >> 32);
}

// The code of the token that starts with these eight bytes, in each lane. A byte below `stop` ends a token.
INLINE codes_t token_codes(word head, codes_t position, uint stop)
{
    // These mark bytes by their top bit. Only a byte that is no digit carries, and those after it do not matter.
    const word digits = head ^ EACH_BYTE('0');
    const word others = ((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80), before = others - 1;
    const word ends_well = others & ~before & ~((head + EACH_BYTE(0x80 - stop)) | head);
    const word value = joined_digits(digits, before & ~others);
    const codes_t number = to_codes(ends_well >> 8 != 0 && (digits & 0xf0ff) != 0 ? value : (word)DIRECT);  // not 007
    return number < DIRECT ? number : position | PENDING;
}
