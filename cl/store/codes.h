// The codes of a batch, which the census keeps in as few bytes as they need: 1, 2 or 4.

#include "common/team.h"

INLINE uint code_at(const __global uchar *codes, uint code_bytes, size_t i)
{
    if (code_bytes == 4) return ((const __global uint *)codes)[i];
    return code_bytes == 2 ? ((const __global ushort *)codes)[i] : codes[i];
}

// Run a statement in which `name` is a constant that equals `code_bytes`, so that its loop has no branch for it.
#define FOR_CODE_BYTES(name, code_bytes, statement) \
    UNROLL for (uint name = 1; name <= 4; name *= 2) \
        if (name == (code_bytes)) statement
