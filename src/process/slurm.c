#include "process/slurm.h"

#include <inttypes.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "process/capture.h"

static const double SCONTROL_SECONDS = 20;

typedef struct expansion {
    wr_names *names;
    size_t most;
    char name[256];
} expansion;

static const char *expand(expansion *self, const char *text, size_t used);

static const char *expand_ranges(expansion *self, const char *text, size_t used)
{
    const char *close = strchr(text, ']'), *end = NULL;

    while (close && text < close) {
        const char *start = ++text;
        uint64_t first, last;

        if (!wr_scan_u64(&text, &first))
            return NULL;
        int width = (int)(text - start);
        last = first;
        if (*text == '-' && (text++, !wr_scan_u64(&text, &last)))
            return NULL;
        if ((*text != ',' && text != close) || last < first || last > INT_MAX)
            return NULL;
        for (uint64_t number = first; number <= last && (!end || self->names->count < self->most); number++) {
            size_t length = (size_t)snprintf(self->name + used, sizeof self->name - used, "%0*" PRIu64, width, number);

            if (used + length >= sizeof self->name || !(end = expand(self, close + 1, used + length)))
                return NULL;
        }
    }
    return end;
}

/* Adds the names that begin with the first `used` bytes of ours and go on as `text` says. Gives the end of that entry
 * of the list, or NULL. */
static const char *expand(expansion *self, const char *text, size_t used)
{
    size_t length = strcspn(text, "[],");

    if (used + length >= sizeof self->name || text[length] == ']')
        return NULL;
    memcpy(self->name + used, text, length);
    used += length;
    text += length;
    if (*text == '[')
        return expand_ranges(self, text, used);
    self->name[used] = '\0';
    if (used == 0 || (self->names->count < self->most && wr_names_add(self->names, self->name, NULL) != WATTRUN_OK))
        return NULL;
    return text;
}

bool wr_slurm_hosts(const char *list, size_t most, wr_names *names)
{
    expansion self = {names, most};

    while ((list = expand(&self, list, 0)) && *list)
        list++;
    return list != NULL;
}

int wr_slurm_count_at(const char *list, int index)
{
    uint64_t count, left = (uint64_t)index;

    while (index >= 0 && wr_scan_u64(&list, &count) && count <= INT_MAX) {
        uint64_t repeats = 1;

        if (wr_text_starts_with(list, "(x")) {
            list += 2;
            if (!wr_scan_u64(&list, &repeats) || *list++ != ')')
                break;
        }
        if (left < repeats)
            return (int)count;
        left -= repeats;
        list += *list == ',';
    }
    return -1;
}

static bool resolves(const char *name)
{
    struct addrinfo *found;

    if (getaddrinfo(name, NULL, NULL, &found) != 0)
        return false;
    freeaddrinfo(found);
    return true;
}

bool wr_slurm_first_address(const char *list, char *address, size_t size)
{
    wr_names names = {0};
    bool is_known = wr_slurm_hosts(list, 1, &names);
    char text[4096];

    if (is_known)
        wr_text_copy(address, size, names.items[0]);
    wr_names_free(&names);
    /* Every task would ask the controller, so that comes last. */
    if (is_known && !resolves(address) &&
        wr_capture((const char *const[]){"scontrol", "show", "node", address, NULL}, SCONTROL_SECONDS, text,
                   sizeof text)) {
        char *field = strstr(text, "NodeAddr=");

        if (field) {
            field[strcspn(field, " \n")] = '\0';
            wr_text_copy(address, size, field + strlen("NodeAddr="));
        }
    }
    return is_known;
}
