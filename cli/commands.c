#include "command.h"

const cli_command *const cli_commands[] = {
    NULL,
};
