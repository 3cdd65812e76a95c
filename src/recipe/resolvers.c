/* Finds the resolver for a call, among the caller's and then the built-in ones. */
#include "recipe/resolvers.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

typedef struct registered {
    char *name;
    wattrun_resolver_fn function;
    void *context;
} registered;

struct wattrun_resolvers {
    registered *items;
    size_t count;
    size_t capacity;
};

static const wr_builtin_resolver *const families[] = {wr_omegaconf_resolvers, wr_hydra_resolvers,
                                                      wr_super_gradients_resolvers};

static registered *find_registered(const wattrun_resolvers *resolvers, const char *name)
{
    for (size_t i = 0; resolvers && i < resolvers->count; i++) {
        if (strcmp(resolvers->items[i].name, name) == 0)
            return &resolvers->items[i];
    }
    return NULL;
}

wattrun_status wattrun_resolvers_open(wattrun_resolvers **out, wattrun_error *err)
{
    *out = calloc(1, sizeof **out);
    return *out ? WATTRUN_OK : wr_fail_memory(err);
}

wattrun_status wattrun_resolvers_set(wattrun_resolvers *resolvers, const char *name, wattrun_resolver_fn function,
                                     void *context, wattrun_error *err)
{
    if (!resolvers || !name || !*name)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "a resolver needs a name, and a set to be added to");
    registered *item = find_registered(resolvers, name);
    if (!item) {
        if (!wr_array_reserve(&resolvers->items, &resolvers->capacity, resolvers->count + 1, sizeof *item))
            return wr_fail_memory(err);
        item = &resolvers->items[resolvers->count];
        item->name = strdup(name);
        if (!item->name)
            return wr_fail_memory(err);
        resolvers->count++;
    }
    item->function = function;
    item->context = context;
    return WATTRUN_OK;
}

void wattrun_resolvers_close(wattrun_resolvers *resolvers)
{
    if (!resolvers)
        return;
    for (size_t i = 0; i < resolvers->count; i++)
        free(resolvers->items[i].name);
    free(resolvers->items);
    free(resolvers);
}

static bool holds_secret(const wattrun_value *value)
{
    bool secret = value->marks & WR_MARK_SECRET;

    for (size_t i = 0; !secret && i < wattrun_value_count(value); i++)
        secret = holds_secret(value->entries[i].value);
    return secret;
}

static void mark_final(wattrun_value *value)
{
    value->marks |= WR_MARK_FINAL;
    value->origin = (wr_origin){0};
    for (size_t i = 0; i < wattrun_value_count(value); i++)
        mark_final(value->entries[i].value);
}

static wattrun_status resolve_arguments(const wr_call *call, wattrun_value *list)
{
    for (size_t i = 0; i < call->count; i++) {
        const wattrun_value *argument = call->arguments[i];
        wattrun_value *copy;

        WR_TRY(wr_is_container(argument) ? wr_resolve(call->recipe, argument, 0, &copy, call->err)
                                         : wattrun_value_copy(argument, &copy, call->err));
        WR_TRY(wattrun_value_add(list, NULL, copy, call->err));
    }
    return WATTRUN_OK;
}

static wattrun_status run_registered(const wr_call *call, registered resolver, const wattrun_value *arguments,
                                     wattrun_value **result)
{
    wr_evaluation *evaluation = &call->recipe->evaluation;
    wattrun_error *reason = calloc(1, sizeof *reason); /* not on the stack, as calls may nest deeply */

    if (!reason)
        return wr_fail_memory(call->err);
    evaluation->secret |= holds_secret(arguments);
    evaluation->unrepeatable++;
    call->recipe->calls++;
    wattrun_status status = resolver.function(resolver.context, arguments, result, reason);
    call->recipe->calls--;
    evaluation->located = false;
    if (status != WATTRUN_OK)
        wr_error_set(call->err, status, "the resolver '%s' failed: %.*s", call->name, (int)sizeof reason->message - 1,
                     *reason->message ? reason->message : wattrun_status_name(status));
    free(reason);
    return status;
}

static wattrun_status call_registered(const wr_call *call, registered resolver, const wattrun_value **out)
{
    wattrun_value *arguments = wr_list();
    wattrun_value *result = NULL;
    wattrun_status status = arguments ? resolve_arguments(call, arguments) : wr_fail_memory(call->err);

    if (status == WATTRUN_OK)
        status = run_registered(call, resolver, arguments, &result);
    wattrun_value_free(arguments);
    if (status != WATTRUN_OK) {
        wattrun_value_free(result);
        return status;
    }
    if (result)
        mark_final(result);
    return wr_keep(call->recipe, result, out, call->err);
}

static wattrun_status call_builtin(const wr_call *call, const wr_builtin_resolver *resolver, const wattrun_value **out)
{
    if (call->count < resolver->least || call->count > resolver->most)
        return wr_fail(call->err, WATTRUN_ERROR_INTERPOLATION, "%s takes at %s %zu, and was given %zu arguments",
                       call->name, call->count < resolver->least ? "least" : "most",
                       call->count < resolver->least ? resolver->least : resolver->most, call->count);
    if (resolver->takes_string && call->arguments[0]->kind != WATTRUN_KIND_STRING)
        return wr_fail(call->err, WATTRUN_ERROR_INTERPOLATION, "%s takes a string first, not %s", call->name,
                       wr_kind_name(call->arguments[0]));
    return resolver->run(call, out);
}

static wattrun_status refuse_unknown(const wr_call *call)
{
    wr_suggestion suggestion = {.word = call->name};

    for (size_t i = 0; call->err && i < WR_COUNT(families); i++) {
        for (const wr_builtin_resolver *resolver = families[i]; resolver->name; resolver++)
            wr_suggestion_offer(&suggestion, resolver->name);
    }
    wr_error_set(call->err, WATTRUN_ERROR_UNSUPPORTED, "the resolver '%.200s' is not built in", call->name);
    if (suggestion.best)
        wr_error_append(call->err, " (did you mean '%s'?)", suggestion.best);
    wr_error_append(call->err, ". If it needs Python, override the key or register the resolver");
    return WATTRUN_ERROR_UNSUPPORTED;
}

wattrun_status wr_resolver_call(const wr_call *call, const wattrun_value **out)
{
    const registered *own = find_registered(call->recipe->resolvers, call->name);

    if (own && own->function)
        return call_registered(call, *own, out);
    for (size_t i = 0; i < WR_COUNT(families); i++) {
        for (const wr_builtin_resolver *resolver = families[i]; resolver->name; resolver++) {
            if (strcmp(resolver->name, call->name) == 0)
                return call_builtin(call, resolver, out);
        }
    }
    return refuse_unknown(call);
}
