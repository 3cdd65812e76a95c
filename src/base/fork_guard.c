#include "base/fork_guard.h"

#include <sys/mman.h>

static bool wipe_on_fork(void *page)
{
#ifdef MADV_WIPEONFORK
    /* An emulator that accepts any advice at all does not act on it. */
    return madvise(page, 1, -1) != 0 && madvise(page, 1, MADV_WIPEONFORK) == 0;
#else
    (void)page;
    return false;
#endif
}

void wr_fork_guard_open(wr_fork_guard *guard)
{
    bool *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    *guard = (wr_fork_guard){.pid = getpid()};
    if (page == MAP_FAILED)
        return;
    *page = true;
    if (wipe_on_fork(page))
        guard->is_parent = page;
    else
        munmap(page, 1);
}

void wr_fork_guard_close(wr_fork_guard *guard)
{
    if (guard->is_parent)
        munmap(guard->is_parent, 1);
    guard->is_parent = NULL;
}
