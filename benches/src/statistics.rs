//! One figure from several measurements.

/// The middle result of this many calls of `measure`.
pub fn median(runs: usize, measure: impl FnMut() -> f64) -> f64 {
    let mut samples: Vec<f64> = std::iter::repeat_with(measure).take(runs).collect();
    samples.sort_by(f64::total_cmp);
    samples[runs / 2]
}
