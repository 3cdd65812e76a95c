/* Prints one reading of the host, as JSON. */
#include <stdio.h>

#include <wattrun/system.h>

int main(void)
{
    wattrun_system_reading reading = {.size = sizeof reading};
    wattrun_system *system;

    if (wattrun_system_open(&system, NULL) != WATTRUN_OK || wattrun_system_read(system, &reading, NULL) != WATTRUN_OK)
        return 1;
    wattrun_system_close(system);
    printf("{\"cpu_count\": %f, \"cpu_total_seconds\": %f, \"cpu_busy_seconds\": %f, \"memory_total_bytes\": %f, "
           "\"memory_available_bytes\": %f, \"disk_read_bytes\": %f, \"network_received_bytes\": %f}\n",
           reading.cpu_count, reading.cpu_total_seconds, reading.cpu_busy_seconds, reading.memory_total_bytes,
           reading.memory_available_bytes, reading.disk_read_bytes, reading.network_received_bytes);
    return 0;
}
