#include "command.h"

static wattrun_status list_devices(wattrun_value **answer, wattrun_error *err)
{
    wattrun_meter *meter;
    wattrun_status status = wattrun_meter_open(NULL, &meter, err);

    if (status == WATTRUN_OK)
        status = wattrun_meter_devices(meter, answer, err);
    wattrun_meter_close(meter);
    return status;
}

static int run_devices(const cli_arguments *arguments)
{
    bool checks = cli_has(arguments, "check");
    wattrun_value *answer;
    wattrun_error err;

    if (cli_has(arguments, "seconds") && !checks) {
        cli_complain("--seconds needs --check");
        return cli_bad_input(arguments->command);
    }
    wattrun_status status = checks ? wattrun_check_devices(NULL, cli_number(arguments, "seconds", 0), &answer, &err)
                                   : list_devices(&answer, &err);
    if (status != WATTRUN_OK)
        return cli_fail(arguments, &err);
    int exit_status = cli_print_answer(arguments, answer, wattrun_render_devices);
    wattrun_value_free(answer);
    return exit_status;
}

static const cli_option options[] = {
    {"check", CLI_FLAG, NULL, "Watch each sensor: its real update period, call cost, and counter against power"},
    {"seconds", CLI_NUMBER, "S", "How long --check watches (default: 5)", 0.1, 600},
    CLI_FORMAT_OPTION,
    {NULL},
};

static const cli_section sections[] = {{"Options", options}, {NULL}};

const cli_command cli_devices_command = {
    .name = "devices",
    .summary = "List the energy sensors, and check that they work",
    .usage = "[--check] [OPTION...]",
    .description = "Lists the sensors that a job started here would be measured by, with their present readings. One "
                   "that overlaps others is listed but not counted. For one that cannot be used it gives the reason "
                   "and the fix.\n"
                   "Paste the output of --check into any report of a wrong or missing figure.",
    .sections = sections,
    .examples = "wattrun devices\n"
                "wattrun devices --format json\n"
                "wattrun devices --check --seconds 20    # best while a job is running\n",
    .run = run_devices,
};
