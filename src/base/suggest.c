#include <string.h>

#include "base/text.h"

enum {
    LONGEST_WORD = 128,
    SHORTEST_ABBREVIATION = 3,
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same_letter(char a, char b)
{
    return a == b || ((a | 0x20) == (b | 0x20) && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

/* Edits, with a swap of neighbours counted as one and letter case ignored. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_WORD + 1];

    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = smaller(smaller(above[j], row[j - 1]) + 1, above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = smaller(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void wr_suggestion_offer(wr_suggestion *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->word);
    size_t candidate_length = strlen(candidate);
    size_t allowed = smaller(1 + length / 4, 4);
    size_t distance = allowed + 1;

    if (length > LONGEST_WORD || candidate_length > LONGEST_WORD)
        return;
    if (length <= candidate_length + allowed && candidate_length <= length + allowed)
        distance = edit_distance(suggestion->word, length, candidate, candidate_length);
    bool abbreviates = length >= SHORTEST_ABBREVIATION && wr_text_starts_with(candidate, suggestion->word);
    if ((distance > allowed || distance >= length) && !abbreviates)
        return;
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *wattrun_suggest(const char *word, const char *const *candidates, size_t count)
{
    wr_suggestion suggestion = {.word = word};

    for (size_t i = 0; word && i < count; i++)
        wr_suggestion_offer(&suggestion, candidates[i]);
    return suggestion.best;
}
