//! What a job's launcher says about this process.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use super::settings::{FOREVER, Lookup};

/// The rank and size variables, innermost launcher first: torchrun, Open MPI, MPICH or Intel MPI,
/// and `srun`. `SLURM_NTASKS` would not do: a batch script's single process has it too.
const LAUNCHERS: [(&str, &str); 4] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

fn number<T: FromStr>(lookup: Lookup<'_>, name: &str) -> Option<T> {
    lookup(name)?.to_str()?.trim().parse().ok()
}

/// This process's rank, and how many there are.
pub(crate) fn rank(lookup: Lookup<'_>) -> Option<(u32, u32)> {
    LAUNCHERS.iter().find_map(|(rank, size)| {
        Some((number(lookup, rank)?, number(lookup, size)?)).filter(|(rank, size)| rank < size)
    })
}

/// How long until we must start to finish, to be done before Slurm ends the job.
pub(crate) fn time_left(
    lookup: Lookup<'_>,
    now: SystemTime,
    flush_timeout: Duration,
) -> Option<Duration> {
    const MARGIN: Duration = Duration::from_secs(5);
    let end = Duration::from_secs(number(lookup, "SLURM_JOB_END_TIME")?);
    // The variable is not updated when a job is extended, so a time in the past says nothing.
    let left = end.checked_sub(now.duration_since(SystemTime::UNIX_EPOCH).ok()?)?;
    // A program that starts at the last moment still gets half of it.
    Some(left.saturating_sub(flush_timeout + MARGIN).max(left / 2).min(FOREVER))
}

#[cfg(test)]
mod tests {
    use super::super::environment::tests::lookup;
    use super::*;

    #[test]
    fn each_launcher_is_recognised_and_the_innermost_wins() {
        for (rank_name, size_name) in LAUNCHERS {
            assert_eq!(rank(&lookup(&[(rank_name, "2"), (size_name, "4")])), Some((2, 4)));
        }
        let slurm = [("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "2")];
        let nested = [slurm[0], slurm[1], ("RANK", "5"), ("WORLD_SIZE", "8")];
        assert_eq!(rank(&lookup(&nested)), Some((5, 8)));
    }

    #[test]
    fn a_batch_script_or_a_stray_variable_is_no_rank() {
        assert_eq!(rank(&lookup(&[("SLURM_PROCID", "0"), ("SLURM_NTASKS", "4")])), None);
        assert_eq!(rank(&lookup(&[("RANK", "captain"), ("WORLD_SIZE", "4")])), None);
        assert_eq!(rank(&lookup(&[("RANK", "4"), ("WORLD_SIZE", "4")])), None);
    }

    #[test]
    fn the_finish_comes_a_timeout_and_a_margin_before_the_job_ends() {
        let left = |now| {
            let now = SystemTime::UNIX_EPOCH + Duration::from_secs(now);
            time_left(&lookup(&[("SLURM_JOB_END_TIME", "1000")]), now, Duration::from_secs(10))
        };
        assert_eq!(
            [900, 990, 2000].map(left),
            [Some(85), Some(5), None].map(|s| s.map(Duration::from_secs))
        );
    }
}
