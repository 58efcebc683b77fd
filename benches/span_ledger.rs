//! A check and its record on a short and on a long ledger, and a new process's start on each.
//!
//! The ledgers are grown once, through the engine, and kept under `target/tmp`. They are
//! measured on copies, each thrown away once it has grown by a fifth, so that measuring does not
//! turn the short ledger into a long one.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, SamplingMode};
use hallmark_span::{Budgets, Clock, Grant, Id, Mandate, PrivateKey, Root, Span, Time};
use tempfile::TempDir;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const RECORDS: [u64; 2] = [1_000, 1_000_000];

/// The tree is a root, this many teams, a lead in each, and workers who are dealt out to the leads.
const TEAMS: u64 = 20;

const STARTS: usize = 21;
const START: &str = "start-on";

/// Its rates are so high that none binds, and so low that each is looked up.
fn grant(depth: u64) -> Outcome<Grant> {
    let exp: Time = "2999-01-01T00:00:00Z".parse()?;
    let caps = ["read", "write", "spawn"].map(String::from).into();
    let mandate = Mandate { caps, cap: 2_000, allow: ["docs".into()].into(), exp, depth, tier: 1 };
    Ok(Grant {
        agent: "agent".into(),
        mandate,
        budgets: Budgets { max_children: 1 << 40, max_subtree: 1 << 40, spawn_rate: 10 },
    })
}

/// A ledger on a test clock, which moves on ten minutes at each spawn.
struct Ledger {
    span: Span,
    clock: PathBuf,
    now: Time,
    leads: Vec<Id>,
}

impl Ledger {
    fn open(directory: &Path) -> Outcome<Self> {
        let (clock, owner) =
            (directory.join("clock"), PrivateKey::load(&directory.join("owner.pem"))?);
        let leads = fs::read_to_string(directory.join("leads"))?.lines().map(Id::from).collect();
        let span = Span::open(directory, &[owner.public()], Clock::Test(clock.clone()))?;
        Ok(Self { span, now: fs::read_to_string(&clock)?.parse()?, clock, leads })
    }

    /// Returns the new node, and how long its check and record took.
    fn spawn(&mut self, parent: &Id, child: &Grant) -> Outcome<(Id, Duration)> {
        self.now = self.now.plus_seconds(600);
        fs::write(&self.clock, self.now.to_string())?;
        let began = Instant::now();
        let check = self.span.check(parent, child)?;
        Ok((self.span.record(parent, child, Some(&check.check_id))?.node_id, began.elapsed()))
    }

    fn spawn_workers(&mut self, count: u64) -> Outcome<Duration> {
        let (leads, worker) = (self.leads.clone(), grant(0)?);
        leads.iter().cycle().zip(0..count).map(|(lead, _)| Ok(self.spawn(lead, &worker)?.1)).sum()
    }
}

fn grow(directory: &Path, records: u64) -> Outcome {
    let owner = PrivateKey::create(&directory.join("owner.pem"))?;
    fs::write(directory.join("clock"), "2026-01-01T00:00:00Z")?;
    fs::write(directory.join("leads"), "")?;
    let mut ledger = Ledger::open(directory)?;
    let mut root = Root::new(grant(3)?, "bench", ledger.span.ledger_key())?;
    root.max_subtree_rate = Some(100);
    let root = ledger.span.register(&root.sign(&owner)?, "bench")?;
    for _ in 0..TEAMS {
        let (team, _) = ledger.spawn(&root, &grant(2)?)?;
        let (lead, _) = ledger.spawn(&team, &grant(1)?)?;
        ledger.leads.push(lead);
    }
    ledger.spawn_workers(records / 2 - 2 * TEAMS)?;
    Ok(fs::write(
        directory.join("leads"),
        ledger.leads.iter().map(|lead| format!("{lead}\n")).collect::<String>(),
    )?)
}

fn copy(from: &Path, to: &Path) -> Outcome {
    fs::create_dir_all(to)?;
    for file in fs::read_dir(from)?.flatten() {
        fs::copy(file.path(), to.join(file.file_name()))?;
        // Or else the first commit would pay for writing the copy out.
        fs::File::open(to.join(file.file_name()))?.sync_all()?;
    }
    Ok(())
}

/// It is grown in the system's temporary directory: with `TMPDIR=/dev/shm` no commit waits for a disk.
fn kept(records: u64) -> Outcome<PathBuf> {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("span-ledger-{records}"));
    if !kept.exists() {
        eprintln!("growing a ledger of {records} records");
        let (growing, whole) = (tempfile::tempdir()?, kept.with_extension("part"));
        grow(growing.path(), records)?;
        copy(growing.path(), &whole)?;
        fs::rename(whole, &kept)?;
    }
    Ok(kept)
}

fn fresh_copy(kept: &Path) -> Outcome<TempDir> {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    copy(kept, directory.path())?;
    Ok(directory)
}

/// The copy in use, and how many more pairs it may take.
type InUse = Option<(Ledger, TempDir, u64)>;

fn pairs(kept: &Path, records: u64, in_use: &mut InUse, mut count: u64) -> Outcome<Duration> {
    let mut took = Duration::ZERO;
    while count > 0 {
        let Some((ledger, _, room @ 1..)) = in_use else {
            let directory = fresh_copy(kept)?;
            *in_use = Some((Ledger::open(directory.path())?, directory, records / 10));
            continue;
        };
        let batch = count.min(*room);
        took += ledger.spawn_workers(batch)?;
        (count, *room) = (count - batch, *room - batch);
    }
    Ok(took)
}

/// In a process of its own: prints the microseconds to open and spawn once, and its peak memory
/// in kB after a spawn under each lead.
fn start(directory: &Path) -> Outcome {
    let began = Instant::now();
    let mut ledger = Ledger::open(directory)?;
    ledger.spawn_workers(1)?;
    let took = began.elapsed();
    ledger.spawn_workers(TEAMS)?;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!("{} {}", took.as_micros(), peak.unwrap_or("0"));
    Ok(())
}

fn report_starts(kept: &Path, records: u64) -> Outcome {
    let directory = fresh_copy(kept)?;
    let mut starts: Vec<(u64, u64)> = Vec::new();
    for _ in 0..STARTS {
        let output = String::from_utf8(
            Command::new(std::env::current_exe()?)
                .arg(START)
                .arg(directory.path())
                .output()?
                .stdout,
        )?;
        let (micros, peak) = output.trim().split_once(' ').ok_or("the start failed")?;
        starts.push((micros.parse()?, peak.parse()?));
    }
    starts.sort_unstable();
    let (median, _) = starts.get(STARTS / 2).ok_or("no start")?;
    let peak = starts.iter().map(|(_, peak)| *peak).max().unwrap_or(0);
    println!(
        "{records} records: open and first spawn in {median} µs at the median of {STARTS}; peak memory {peak} kB"
    );
    Ok(())
}

fn main() -> Outcome {
    if let [_, start_on, directory] = std::env::args().collect::<Vec<_>>().as_slice()
        && start_on == START
    {
        return start(Path::new(directory));
    }
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("check and record");
    group.sampling_mode(SamplingMode::Flat);
    for records in RECORDS {
        let kept = kept(records)?;
        report_starts(&kept, records)?;
        // The first copy is made now, or criterion would take its time for that of a pair.
        let mut in_use = None;
        pairs(&kept, records, &mut in_use, 1)?;
        group.bench_function(BenchmarkId::from_parameter(records), |bencher| {
            bencher.iter_custom(|count| {
                pairs(&kept, records, &mut in_use, count).unwrap_or_else(|cause| {
                    eprintln!("error: {cause}");
                    std::process::exit(1)
                })
            });
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
