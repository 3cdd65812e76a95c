#include "support/testing.h"
#include "system/figures.h"

static const double GB = 0x1p30;

typedef struct host {
    wr_observation now;
    wr_system_figures figures;
} host;

static void start(host *self)
{
    self->now = (wr_observation){
        .host = {.monotonic_seconds = 100,
                 .cpu_count = 4,
                 .memory_total_bytes = 8 * GB,
                 .memory_available_bytes = 8 * GB,
                 .disk_read_bytes = 5e9,
                 .network_sent_bytes = NAN,
                 .network_received_bytes = NAN},
        .disk_used_pct = 40,
    };
    wr_system_figures_start(&self->figures, &self->now, (wr_limits){2, INFINITY});
}

static void pass(host *self, double seconds, double job_cpus, double other_cpus)
{
    self->now.host.monotonic_seconds += seconds;
    self->now.host.cpu_total_seconds += 4 * seconds;
    self->now.host.cpu_busy_seconds += (job_cpus + other_cpus) * seconds;
    self->now.job.cpu_seconds += job_cpus * seconds;
    wr_system_figures_add(&self->figures, &self->now);
}

static void means_are_over_time_and_peaks_are_kept(void **state)
{
    host self;

    (void)state;
    start(&self);
    self.now.host.memory_available_bytes = 2 * GB;
    self.now.host.disk_read_bytes += 600;
    self.now.job.processes = 3;
    self.now.job.memory_bytes = 2 * GB;
    pass(&self, 1, 2, 0);
    self.now.host.memory_available_bytes = 6 * GB;
    self.now.job.memory_bytes = GB;
    pass(&self, 3, 1, 0);

    wattrun_value *system = wr_system_figures_value(&self.figures);
    const wattrun_value *job = wattrun_value_get(system, "job");
    assert_near(wr_get_number(system, "mean_cpu_pct"), 31.25, 1e-9);
    assert_near(wr_get_number(system, "peak_cpu_pct"), 50, 1e-9);
    assert_near(wr_get_number(system, "mean_memory_pct"), 37.5, 1e-9);
    assert_near(wr_get_number(system, "peak_memory_pct"), 75, 1e-9);
    assert_near(wr_get_number(system, "disk_read_bytes"), 600, 0);
    assert_near(wr_get_number(system, "mean_disk_read_bytes_per_second"), 150, 1e-9);
    assert_near(wr_get_number(system, "peak_disk_read_bytes_per_second"), 600, 1e-9);
    assert_absent(wr_get_number(system, "network_sent_bytes"));
    assert_absent(wr_get_number(system, "peak_network_sent_bytes_per_second"));
    assert_near(wr_get_number(job, "cpu_seconds"), 5, 1e-9);
    assert_near(wr_get_number(job, "peak_cpus"), 2, 1e-9);
    assert_near(wr_get_number(job, "mean_memory_gb"), 1.25, 1e-9);
    assert_near(wr_get_number(job, "limit_cpus"), 2, 0);
    assert_near(wr_get_number(job, "limit_memory_gb"), 8, 0);
    wattrun_value_free(system);
}

static void a_total_that_dips_is_not_counted_twice(void **state)
{
    host self;

    (void)state;
    start(&self);
    pass(&self, 1, 1, 0);
    self.now.job.cpu_seconds = 0;
    pass(&self, 1, 0, 0);
    self.now.job.cpu_seconds = 1;
    pass(&self, 1, 1, 0);
    wattrun_value *system = wr_system_figures_value(&self.figures);
    assert_near(wr_get_number(wattrun_value_get(system, "job"), "cpu_seconds"), 2, 1e-9);
    wattrun_value_free(system);
}

static bool warns(double seconds, double job_cpus, double other_cpus)
{
    wattrun_value *warnings = wr_list();
    host self;

    start(&self);
    pass(&self, seconds, job_cpus, other_cpus);
    wattrun_value *system = wr_system_figures_value(&self.figures);
    wr_system_warn_of_other_work(system, warnings);
    bool warned = find_warning(warnings, "busy_host");
    wattrun_value_free(system);
    wattrun_value_free(warnings);
    return warned;
}

static void other_work_is_warned_of_past_a_tenth(void **state)
{
    (void)state;
    assert_true(warns(100, 0.89, 0.11));
    assert_false(warns(100, 0.91, 0.09));
    assert_false(warns(0.02, 0, 1));    /* two ticks */
    assert_false(warns(1000, 0, 0.01)); /* an idle host, and a job that sleeps */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(means_are_over_time_and_peaks_are_kept),
        cmocka_unit_test(a_total_that_dips_is_not_counted_twice),
        cmocka_unit_test(other_work_is_warned_of_past_a_tenth),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
