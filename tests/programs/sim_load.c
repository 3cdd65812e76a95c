/* sim_load LOAD WATTS SECONDS: a job for the simulated machine. Prints the true joules of all loads meanwhile. */
#include <stdio.h>
#include <stdlib.h>

#include "support/sim.h"

int main(int argc, char **argv)
{
    sim_machine *machine = sim_attach(getenv("WATTRUN_SIM"));

    if (argc != 4 || !machine) {
        fputs("usage: WATTRUN_SIM=STATE sim_load LOAD WATTS SECONDS\n", stderr);
        return 2;
    }
    double start = sim_now(machine);
    double before = sim_joules(machine, "", start);
    double idle_watts = sim_set_watts(machine, argv[1], strtod(argv[2], NULL));
    sim_sleep_until(machine, start + strtod(argv[3], NULL));
    sim_set_watts(machine, argv[1], idle_watts);
    printf("%.6f\n", sim_joules(machine, "", sim_now(machine)) - before);
    return 0;
}
