// Spell numbers in decimal. A float gets the fewest digits that read back as the same double, by the Schubfach
// method. Doubles arrive as their bits, so the device needs no floating point.
//
//   powers:  high low | high low | ...     10^k for k from LEAST_POWER on, scaled to 128 bits and rounded up

#include "write/pen.h"

#define LEAST_POWER (-292)

typedef struct {
    ulong digits;
    int exponent;  // of ten
} Decimal;

// The high 64 bits of the product, made odd if they are not all of it.
INLINE ulong times_power(ulong2 power, ulong factor)
{
    const ulong middle = power.x * factor, low = middle + mul_hi(power.y, factor);
    return (mul_hi(power.x, factor) + (low < middle)) | (low > 1);
}

// For a finite double above 0.
INLINE Decimal shortest(ulong bits, const __global ulong *powers)
{
    const ulong fraction = bits & ((1UL << 52) - 1);
    const int biased = bits >> 52, twos = max(biased, 1) - 1075;
    const ulong whole = biased ? fraction | 1UL << 52 : fraction, odd = whole & 1;
    const bool lopsided = !fraction && biased > 1;  // the double below is nearer than the one above
    const int tens = (twos * 1262611 - (lopsided ? 524031 : 0)) >> 22, shift = twos + (-tens * 1741647 >> 19) + 1;
    const ulong2 power = vload2(-tens - LEAST_POWER, powers);

    // In quarters of 10^tens: the value, and the ends of the range that rounds to it.
    const ulong value = times_power(power, 4 * whole << shift);
    const ulong lower = times_power(power, (4 * whole - 2 + lopsided) << shift) + odd;
    const ulong upper = times_power(power, (4 * whole + 2) << shift) - odd;

    const ulong digits = value / 4, fewer = digits / 10;
    if (fewer && (lower <= 40 * fewer) != (40 * fewer + 40 <= upper))
        return (Decimal){fewer + (40 * fewer + 40 <= upper), tens + 1};
    if ((lower <= 4 * digits) != (4 * digits + 4 <= upper)) return (Decimal){digits + (4 * digits + 4 <= upper), tens};
    return (Decimal){digits + (value % 4 + digits % 2 > 2), tens};
}

INLINE uint digits_of(ulong number)
{
    uint digits = 1;
    for (; number >= 10000; number /= 10000) digits += 4;
    return digits + (number >= 10) + (number >= 100) + (number >= 1000);
}

// Eight digits, with leading zeros, the first one lowest.
INLINE ulong eight_digits(uint number)
{
    const ulong fours = number / 10000 | (ulong)(number % 10000) << 32;
    const ulong hundreds = fours * 10486 >> 20 & 0x0000007f0000007fUL;
    const ulong pairs = hundreds | (fours - 100 * hundreds) << 16;
    const ulong tens = pairs * 103 >> 10 & 0x000f000f000f000fUL;
    return (tens | (pairs - 10 * tens) << 8) + 0x3030303030303030UL;
}

// Like those below, this returns the end of what it spells, and may write up to 8 bytes beyond.
INLINE __global uchar *spell_digits(__global uchar *text, ulong number, uint digits)
{
    const uint eights[3] = {number % 100000000, number / 100000000 % 100000000, number / 10000000000000000UL};
    uint rest = (digits - 1) / 8;
    const uint first = digits - 8 * rest;
    store_bytes(text, eight_digits(eights[rest]) >> 8 * (8 - first));
    for (text += first; rest; text += 8) store_bytes(text, eight_digits(eights[--rest]));
    return text;
}

INLINE __global uchar *spell_integer(__global uchar *text, ulong number)
{
    return spell_digits(text, number, digits_of(number));
}

// A finite double, as Python's repr spells it.
INLINE __global uchar *spell_float(__global uchar *text, ulong bits, const __global ulong *powers)
{
    if (bits >> 63) *text++ = '-';
    Decimal number = bits << 1 ? shortest(bits << 1 >> 1, powers) : (Decimal){0, 0};
    if (number.digits && number.digits % 10 == 0) {
        while (number.digits % 10000 == 0) number.digits /= 10000, number.exponent += 4;
        while (number.digits % 10 == 0) number.digits /= 10, number.exponent++;
    }
    const int digits = digits_of(number.digits), point = digits + number.exponent;
    const bool scientific = point < -3 || point > 16;
    if (!scientific && point <= 0) {
        store_bytes(text, as_ulong((uchar8)('0', '.', '0', '0', '0', '0', '0', '0')));
        return spell_digits(text + 2 - point, number.digits, digits);
    }
    if (!scientific && point >= digits) {
        text = spell_digits(text, number.digits, digits);
        for (int zero = digits; zero < point; zero++) *text++ = '0';
        text[0] = '.', text[1] = '0';
        return text + 2;
    }
    const int before = scientific ? 1 : point;
    __global uchar *end = spell_digits(text + 1, number.digits, digits) - (digits == 1);
    for (int i = 0; i < before; i++) text[i] = text[i + 1];
    text[before] = '.';
    if (!scientific) return end;
    end[0] = 'e', end[1] = point > 0 ? '+' : '-';
    return spell_digits(end + 2, abs(point - 1), 2 + (abs(point - 1) >= 100));
}
