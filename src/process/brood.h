/* Children as their parent sees them, be that the supervisor or its guardian. Nothing here allocates. */
#ifndef WR_PROCESS_BROOD_H
#define WR_PROCESS_BROOD_H

#include <sys/resource.h>
#include <sys/select.h>

#include "process/signals.h"
#include "system/tree.h"

typedef struct wr_child {
    const char *const *arguments;
    char **environment;
    int streams[3]; /* -1 to inherit ours */
    pid_t pid;      /* 0 before its start and after its end */
} wr_child;

typedef struct wr_brood {
    wr_child *children;
    size_t count;
    const char *folder;       /* to start in; NULL for ours */
    const fd_set *inherited;  /* any other descriptor is closed in the child; may be NULL */
    bool own_sessions;        /* otherwise they share our process group, and the terminal with it */
    struct rlimit most_files; /* as it was before we raised ours; {0} to leave it */
    bool die_with_parent;
    bool adopts;      /* every child of this process is the job's, so orphans are waited for too */
    double forked_at; /* when this process last forked for them; see wr_signals_fork() */
} wr_brood;

typedef enum wr_event_kind {
    WR_EVENT_STARTED,
    WR_EVENT_NOT_STARTED,  /* `code` is an errno value */
    WR_EVENT_NOT_RUNNABLE, /* the same, from exec */
    WR_EVENT_EXITED,       /* `code` is the exit status */
    WR_EVENT_KILLED,       /* `code` is the signal */
    WR_EVENT_STOPPED,
    WR_EVENT_CONTINUED,
} wr_event_kind;

typedef struct wr_event {
    wr_event_kind kind;
    size_t index; /* of the child; `count` for an orphan */
    pid_t pid;
    int code;
    wr_usage usage; /* of one that has ended */
} wr_event;

wr_event wr_brood_start(wr_brood *brood, size_t index, const wr_signals *signals);
/* False if nothing has happened. */
bool wr_brood_next(wr_brood *brood, wr_event *event);
/* With `whole_groups`, children that have their own sessions share it with their descendants. */
void wr_brood_signal(const wr_brood *brood, int signal_number, bool whole_groups);

bool wr_has_children(void);

#endif
