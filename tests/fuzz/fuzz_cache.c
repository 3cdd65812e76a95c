/* Any bytes, as an entry of the choice cache, through to the answer by each objective and its text. */
#include <stdlib.h>

#include <wattrun/render.h>

#include "choose/answer.h"
#include "choose/cache.h"
#include "fuzz/fuzz.h"

static void answer_by(const wattrun_value *entry, const wr_criterion *criterion)
{
    const wattrun_value *entrants = wattrun_value_get(entry, "entrants");
    char *text;

    if (wr_check_criterion(entrants, criterion, NULL) != WATTRUN_OK)
        return;
    wattrun_value *warnings = wr_value_copy(wattrun_value_get(entry, "warnings"));
    wattrun_value *answer = wr_answer(entrants, criterion, warnings);
    wr_map_set(answer, "warnings", warnings);
    if (wr_value_finish(answer, &answer, NULL) != WATTRUN_OK || !wr_get_string(answer, "device", NULL) ||
        wattrun_render_choice(answer, NULL, &text, NULL) != WATTRUN_OK)
        abort();
    free(text);
    wattrun_value_free(answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    wattrun_value *entry;

    if (wattrun_value_from_json((const char *)data, size, &entry, NULL) != WATTRUN_OK)
        return 0;
    for (wr_objective objective = 0; objective < WR_OBJECTIVE_COUNT && wr_cache_entry_is_sound(entry); objective++) {
        answer_by(entry, &(wr_criterion){objective, 1.2});
        answer_by(entry, &(wr_criterion){objective, 1, "steps", 3.5});
    }
    wattrun_value_free(entry);
    return 0;
}
