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
#define to_word convert_ulong8
#define load_lanes(at) vload8(0, at)
#define store_lanes(values, at) vstore8(values, 0, at)
#else
typedef uint codes_t;
#define to_codes convert_uint
#define to_word convert_ulong
#define load_lanes(at) (*(at))
#define store_lanes(values, at) (*(at) = (values))
#endif

// The code of the token that starts with these eight bytes, in each lane. A byte below `stop` ends a token.
INLINE codes_t token_codes(word head, codes_t position, uint stop)
{
    const word digits = head ^ EACH_BYTE('0');
    const word others = ((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80);
    const word digit_bits = ones(~others & (others - 1)) & ~7UL;  // 8 for each leading digit
    const word after = head >> digit_bits & 0xff;

    // Join neighbouring digits, then pairs of them, then fours.
    word value = digits << (64 - digit_bits);
    value = (value * 10 + (value >> 8)) & 0x00ff00ff00ff00ffUL;
    value = (value * 100 + (value >> 16)) & 0x0000ffff0000ffffUL;
    value = (value & 0xffffffffUL) * 10000 + (value >> 32);

    const word code = digit_bits - 8 < 56 && after < stop && value < DIRECT && (digit_bits == 8 || (digits & 0xff) != 0)
                          ? value
                          : to_word(position | PENDING);
    return to_codes(code);
}
