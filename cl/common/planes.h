// Column sums of bit vectors, kept as bit planes, as in Harley and Seal's popcount: plane p has bit p of every sum.
// The file that includes this one first declares `strip`, the type of a vector.

// Add a and b to a plane, and return the carries.
INLINE strip carry_save(strip *plane, strip a, strip b)
{
    const strip carries = bitselect(a, *plane, a ^ b);
    *plane ^= a ^ b;
    return carries;
}

// Add four vectors to the two lowest planes, and return the carries.
INLINE strip add_four(strip *planes, const strip *x)
{
    const strip low = carry_save(planes, x[0], x[1]), high = carry_save(planes, x[2], x[3]);
    return carry_save(planes + 1, low, high);
}

INLINE strip add_eight(strip *planes, const strip *x)
{
    const strip low = add_four(planes, x), high = add_four(planes, x + 4);
    return carry_save(planes + 2, low, high);
}
