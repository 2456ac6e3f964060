// Hash lines of itemsets or rules, so that neither the order of the lines nor that of a side's items matters.
//
//   3 7 (12)        an itemset          3 -> 7 (12, 0.8)    a rule; what follows the count is ignored
//   12<tab>3 7      the same            7 <- 3 (12)         the same

ulong scramble(ulong bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9UL;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBUL;
    return bits ^ bits >> 31;
}

ulong number_at(global const uchar *text, uint at) {
    ulong number = 0;
    for (; text[at] >= '0' && text[at] <= '9'; at++) number = 10 * number + text[at] - '0';
    return number;
}

// The text ends with a newline. A work-item sums the hashes of the lines that start in its span.
// A line with no item, or whose count is `skipped_count`, adds nothing.
kernel void digest(global const uchar *text, uint size, uint span, ulong skipped_count, global ulong *sums) {
    uint at = get_global_id(0) * span, end = min(at + span, size);
    while (at && at < end && text[at - 1] != '\n') at++;
    ulong sum = 0;
    for (; at < end; at++) {
        ulong count = 0, items = 0, other_side = 0;
        bool reversed = false;
        while (text[at] != '\n') {
            uint start = at;
            ulong word = 1;
            for (; text[at] > ' '; at++) word = word * 0x100000001B3UL + text[at];
            if (at == start) {
                at++;
            } else if (text[at] == '\t') {
                count = number_at(text, start);
            } else if (text[start] == '(') {
                count = number_at(text, start + 1);
                while (text[at] != '\n') at++;
            } else if (text[start] == '<' || text[at - 1] == '>') {
                reversed = text[start] == '<';
                other_side = items;
                items = 0;
            } else {
                items += scramble(word);
            }
        }
        ulong left = reversed ? items : other_side, right = reversed ? other_side : items;
        if (items && count != skipped_count) sum += scramble(scramble(scramble(left) + right) + count);
    }
    sums[get_global_id(0)] = sum;
}
