// Witnesses: questions that need a yes or a no and not a count, so that the first transaction found settles them.
//
//   closed       X is not covered by guard g   if a transaction holds X and lacks g
//   generators   X needs its item x            if a transaction holds the rest of X and lacks x
//
// A witness for an itemset is one for its subsets too. So one that holds every member of a child settles the question
// for all that lies below the child, and it is never asked there again.

#include "deep/search.h"

#define WORDS_FOR_MEMBERS (32 / LANES)  // that hold witnesses, before the search for one with every member is given up

// Leader: the transactions of word w that hold the frame's `child` and its picked columns first <= k < end.
INLINE word holding_picked(SHARED Search *s, uint child, uint first, uint end, uint w)
{
    const __global Frame *f = s->frame;
    word holding = holding_child(f, child, w);
    for (uint k = first; k < end; k++) holding &= f->rows[f->slots[s->picked[k]] + w];
    return holding;
}

// Leader: drop the picked guards that can cover nothing below a child. Those that stay hold every transaction that
// holds all of its members, and every one that was folded away.
INLINE Picks without_idle_guards(SHARED Search *s, uint child, Picks picks)
{
    const __global Frame *f = s->frame;
    __global uint *picked = s->picked;
    uint guards = picks.guards, w = 0;
    if (f->depth && f->folded[child]) {
        guards = 0;
        for (uint k = 0; k < picks.guards; k++) {
            const uint guard = picked[guards] = picked[k];
            guards += f->folded[guard] == f->folded[child];
        }
    }
    for (; w < f->words && guards; w++) {
        const word with_all = holding_picked(s, child, picks.guards, picks.size, w);
        if (!has_bits(with_all)) continue;
        const uint before = guards;
        guards = 0;
        for (uint k = 0; k < before; k++) {
            const uint guard = picked[guards] = picked[k];
            guards += !has_bits(with_all & ~f->rows[f->slots[guard] + w]);
        }
    }
    s->work += w;
    const uint dropped = picks.guards - guards;
    for (uint k = picks.guards; dropped && k < picks.size; k++) picked[k - dropped] = picked[k];
    return (Picks){picks.size - dropped, guards, picks.aside, false};
}

// Leader: whether a transaction lacks a guard, and holds the leaf's child with a subset of its members.
INLINE bool escapes_guard(SHARED Search *s, uint guard, uint subset)
{
    const __global Frame *f = s->frame;
    const __global word *own = f->rows + s->leaf.slot, *guarding = f->rows + f->slots[s->picked[guard]];
    for (uint w = 0; w < f->words; w++) {
        word witnesses = f->mask[w] & own[w] & ~guarding[w];
        for (uint rest = subset; rest; rest &= rest - 1)
            witnesses &= f->rows[s->leaf.member_slots[lowest_bit(rest)] + w];
        if (has_bits(witnesses)) return true;
    }
    s->work += f->words / 8;
    return false;
}

// The rows that hold the witnesses for one item of a generator. Frames have only transactions with the whole itemset,
// so these are the projection's rows or, for its prefix, those of all the transactions.
typedef struct {
    const __global word *rows;
    const __global uint *places;  // of each of the projection's columns, in steps
    uint step, words;
} Source;

INLINE Source source_for(SHARED Search *s, uint place)
{
    const __global Frame *root = (const __global Frame *)s->arena;
    const uint words = s->request.whole_width / LANES;
    return place ? (Source){root->rows, root->slots, 1, root->words} : (Source){s->whole, root->items, words, words};
}

INLINE word word_of(const Source *source, uint origin, uint w)
{
    return source->rows[(ulong)source->places[origin] * source->step + w];
}

// The transactions of word w that lack the item at one place of the child's itemset, and hold the others.
INLINE word lacking_only(SHARED Search *s, const Source *source, uint place, uint w)
{
    word witnesses = ~(word)0;
    for (uint other = 1, last = s->frame->depth; other <= last; other++) {
        if (other != place) witnesses &= word_of(source, s->lineage[other], w);
        if (other == 2 && !has_bits(witnesses)) return 0;  // spares sparse data most of its rows
    }
    return witnesses & ~word_of(source, s->lineage[place], w) & (place ? word_of(source, s->lineage[0], w) : ~(word)0);
}

INLINE uint origin_of(const __global Frame *f, uint column) { return f->depth ? f->origins[column] : column; }

// Items past the 63rd place share the last bit of a set of places, which is never cleared.
INLINE ulong place_bit(uint place) { return 1UL << min(place, 63u); }

// Leader: whether a child is a generator. If so, `doubtful` gets the places that need more witnesses below it.
INLINE bool is_generator(SHARED Search *s, uint child, uint members)
{
    const __global Frame *f = s->frame;
    s->lineage[f->depth] = origin_of(f, child);
    s->doubtful = f->doubtful | place_bit(f->depth);
    for (uint place = 0; place <= f->depth; place++) {
        if (!(s->doubtful & place_bit(place))) continue;
        const Source source = source_for(s, place);
        const bool is_needed = place == f->depth;  // or it would have been a perfect extension
        uint found = 0, w = 0;
        bool settled = is_needed && !members;
        for (; w < source.words && !settled && (is_needed ? w : found) < WORDS_FOR_MEMBERS; w++) {
            word witnesses = lacking_only(s, &source, place, w);
            if (!has_bits(witnesses)) continue;
            found++;
            for (uint k = 0; k < members; k++) witnesses &= word_of(&source, origin_of(f, s->picked[k]), w);
            settled = has_bits(witnesses);
        }
        s->work += LEADER_WORK(1 + w / 4);
        if (!found && !is_needed) return false;
        if (settled && place < 63) s->doubtful &= ~place_bit(place);
    }
    return true;
}

// Leader: whether the leaf's child, with a subset of its members, needs the item at one place.
INLINE bool needs_place(SHARED Search *s, uint place, uint subset)
{
    const Source source = source_for(s, place);
    for (uint w = 0; w < source.words; w++) {
        word witnesses = lacking_only(s, &source, place, w);
        s->work += w % 4 == 0;
        if (!has_bits(witnesses)) continue;
        for (uint rest = subset; rest; rest &= rest - 1)
            witnesses &= word_of(&source, origin_of(s->frame, s->picked[lowest_bit(rest)]), w);
        if (has_bits(witnesses)) return true;
    }
    return false;
}

// Bit b is set when b is a subset of `subset`.
INLINE ulong subsets_of(uint subset)
{
    ulong subsets = 1;
    UNROLL for (uint k = 0; k < 6; k++) subsets |= subsets << (subset & 1u << k);
    return subsets;
}

// Leader: of these subsets of a leaf's members, the ones with a witness for every guard, or every doubtful place.
INLINE ulong with_witnesses(SHARED Search *s, ulong subsets)
{
    const uint questions = TARGET == CLOSED ? s->leaf.guards : s->doubtful ? s->frame->depth + 1 : 0;
    for (uint question = 0; question < questions; question++) {
        if (TARGET == GENERATORS && !(s->doubtful & place_bit(question))) continue;
        for (ulong open = subsets; open;) {
            const uint subset = highest_bit(open);  // no open subset holds this one, so its witness settles the most
            const bool found = TARGET == CLOSED ? escapes_guard(s, question, subset) : needs_place(s, question, subset);
            open &= ~(found ? subsets_of(subset) : 1UL << subset);
            subsets &= ~((ulong)!found << subset);
        }
    }
    return subsets;
}
