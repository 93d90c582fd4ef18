from qtensor_compress.report import Report, add_up


def test_runs_add_up_by_the_meaning_of_each_field():
    total = Report(route="cones", peak_bytes=5, seconds=1.0, error_estimate=0.2, notes=["a"], memory_trace=[5])
    add_up(total, Report(route="state", peak_bytes=7, seconds=2.0, notes=["b", "a"], memory_trace=[7], slices=4))
    add_up(total, Report(peak_bytes=6, error_estimate=0.1, float32_estimate=1e-7))
    assert total == Report(
        route="state",
        peak_bytes=7,
        seconds=3.0,
        error_estimate=0.2,
        notes=["a", "b"],
        memory_trace=[7],
        slices=4,
        float32_estimate=1e-7,
    )


def test_a_miss_outweighs_an_unknown_which_outweighs_a_success():
    total = Report()
    add_up(total, Report(error_estimate=None, tolerance_met=None))
    assert (total.error_estimate, total.tolerance_met) == (None, None)
    add_up(total, Report(error_estimate=1.0, tolerance_met=False))
    assert (total.error_estimate, total.tolerance_met) == (None, False)
